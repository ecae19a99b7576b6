// Package reference describes how one object points at others, and finds the objects that point at a given one.
package reference

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/recovery"
)

// Reference holds the ways in which a referrer can point at a target. Any one of them is enough.
type Reference struct {
	shapes  []*shape
	detours []detour
}

// detour leads from the referrer by first to an object of via's kind, and from there by next.
type detour struct {
	first, next Reference
	via         client.Object
}

type shape struct {
	name   string
	check  func(referrer client.Object) error
	read   func(referrer client.Object) ([]Pointer, error)
	panics recovery.Guard

	// These are set only for a shape from Match, which can only test a referrer and a target together.
	match       func(referrer, target client.Object) bool
	checkTarget func(target client.Object) error
}

// Pointer is what a referrer says of its targets. Name or Selector must be set.
type Pointer struct {
	Name, Namespace, Kind string
	Group                 *string
	Selector              labels.Selector
}

// Func is a Reference that a user's function reads. Missing says that the function is nil.
func Func[T client.Object](name string, missing bool, read func(T) ([]Pointer, error)) Reference {
	return Reference{shapes: []*shape{{
		name: name,
		check: func(referrer client.Object) error {
			if missing {
				return fmt.Errorf("%s: its function is nil (pass a function)", name)
			}
			if err := object.Is[T](referrer); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		},
		read: func(referrer client.Object) ([]Pointer, error) { return read(referrer.(T)) },
	}}}
}

// Match returns a Reference that calls a user's function for each pair of referrer and target.
func Match[T, U client.Object](match func(T, U) bool) Reference {
	name := fmt.Sprintf("ByMatch(func(%s, %s))", reflect.TypeFor[T](), reflect.TypeFor[U]())
	r := Func(name, match == nil, func(T) ([]Pointer, error) { return nil, nil })
	r.shapes[0].match = func(referrer, target client.Object) bool { return match(referrer.(T), target.(U)) }
	r.shapes[0].checkTarget = object.Is[U]
	return r
}

// Or returns a Reference to the targets of both references.
func (r Reference) Or(other Reference) Reference {
	return Reference{shapes: slices.Concat(r.shapes, other.shapes), detours: slices.Concat(r.detours, other.detours)}
}

// Through leads by r to objects of via's kind, and on by next.
func (r Reference) Through(via client.Object, next Reference) Reference {
	return Reference{detours: []detour{{first: r, via: via, next: next}}}
}

func (r Reference) String() string {
	var names []string
	for _, s := range r.shapes {
		names = append(names, s.name)
	}
	for _, d := range r.detours {
		names = append(names, fmt.Sprintf("%s.Through(%T, %s)", d.first, d.via, d.next))
	}
	switch len(names) {
	case 0:
		return "no reference"
	case 1:
		return names[0]
	}
	return names[0] + ".Or(" + strings.Join(names[1:], ", ") + ")"
}

// Validate reports why the reference cannot be read from objects such as referrer.
func (r Reference) Validate(referrer client.Object) error {
	errs := []error{r.ValidateTarget(nil)}
	for _, s := range r.shapes {
		errs = append(errs, s.check(referrer))
	}
	return errors.Join(errs...)
}

// ValidateTarget reports why the reference cannot lead straight to objects such as target, which may be nil.
func (r Reference) ValidateTarget(target client.Object) error {
	if len(r.detours) > 0 {
		return fmt.Errorf("%s: Through needs a watch on the kind in the middle (use the builder's WatchesReferenced)", r)
	}
	if len(r.shapes) == 0 {
		return errors.New("the Reference is empty (create one with a function such as handlers.ByPath)")
	}
	for _, s := range r.shapes {
		if s.checkTarget != nil && target != nil {
			if err := s.checkTarget(target); err != nil {
				return fmt.Errorf("%s: target: %w", s.name, err)
			}
		}
	}
	return nil
}

func (r Reference) unindexed() bool {
	return slices.ContainsFunc(r.shapes, func(s *shape) bool { return s.match != nil })
}

// pointers reads the referrer. A pointer with no namespace gets the referrer's.
func (r Reference) pointers(referrer client.Object) ([]Pointer, error) {
	var all []Pointer
	for _, s := range r.shapes {
		var read []Pointer
		var err error
		if panicked := s.panics.Run(s.name, func() { read, err = s.read(referrer) }); panicked != nil || err != nil {
			return nil, cmp.Or(panicked, err)
		}
		for _, p := range read {
			if namespace, name, both := strings.Cut(p.Name, "/"); both { // No object's name holds a slash.
				p.Namespace, p.Name = namespace, name
			}
			p.Name = strings.TrimSpace(p.Name)
			p.Namespace = cmp.Or(strings.TrimSpace(p.Namespace), referrer.GetNamespace())
			if p.Name != "" || p.Selector != nil {
				all = append(all, p)
			}
		}
	}
	return all, nil
}

// pointsAt reports whether the referrer points at the target, or cannot be read. Kind is zero if unknown.
func (r Reference) pointsAt(referrer, target client.Object, kind schema.GroupKind) bool {
	pointers, err := r.pointers(referrer)
	return err != nil || r.reaches(pointers, referrer, target, kind)
}

func (r Reference) reaches(pointers []Pointer, referrer, target client.Object, kind schema.GroupKind) bool {
	return slices.ContainsFunc(pointers, func(p Pointer) bool { return p.reaches(target, kind) }) ||
		r.matches(referrer, target)
}

func (r Reference) matches(referrer, target client.Object) bool {
	return slices.ContainsFunc(r.shapes, func(s *shape) bool {
		matched := s.match != nil
		if matched {
			_ = s.panics.Run(s.name, func() { matched = s.match(referrer, target) })
		}
		return matched
	})
}

func (p Pointer) reaches(target client.Object, kind schema.GroupKind) bool {
	// A client ignores the namespace of a cluster-scoped key, so such a pointer still finds its target.
	near := p.Namespace == "" || target.GetNamespace() == "" || p.Namespace == target.GetNamespace()
	if p.Selector != nil {
		return near && p.allows(kind) && p.Selector.Matches(labels.Set(target.GetLabels()))
	}
	return near && p.Name == target.GetName() && p.allows(kind)
}

func (p Pointer) allows(kind schema.GroupKind) bool {
	return kind.Empty() ||
		(p.Kind == "" || strings.EqualFold(p.Kind, kind.Kind)) && (p.Group == nil || strings.EqualFold(*p.Group, kind.Group))
}
