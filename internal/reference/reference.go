// Package reference describes how one object points at others, and finds the objects that point at a given one.
package reference

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/recovery"
)

// Reference is the ways in which a referrer can point at a target. Any of them counts.
type Reference struct{ shapes []*shape }

type shape struct {
	name   string
	check  func(referrer client.Object) error
	read   func(referrer client.Object) ([]Pointer, error)
	panics recovery.Guard
}

// Pointer is what a referrer says of one target. Only Name must be set.
type Pointer struct {
	Name, Namespace, Kind string
	Group                 *string
}

// Func is a Reference that a user's function reads. Missing says that the function is nil.
func Func[T client.Object](name string, missing bool, read func(T) ([]Pointer, error)) Reference {
	return Reference{shapes: []*shape{{
		name: name,
		check: func(referrer client.Object) error {
			if missing {
				return fmt.Errorf("%s: its function is nil", name)
			}
			if err := object.Is[T](referrer); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		},
		read: func(referrer client.Object) ([]Pointer, error) { return read(referrer.(T)) },
	}}}
}

// Or counts either reference.
func (r Reference) Or(other Reference) Reference {
	return Reference{shapes: slices.Concat(r.shapes, other.shapes)}
}

func (r Reference) String() string {
	var names []string
	for _, s := range r.shapes {
		names = append(names, s.name)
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
	if len(r.shapes) == 0 {
		return errors.New("the Reference is empty (make one with handlers.ByPath, ByName or ByKey)")
	}
	var errs []error
	for _, s := range r.shapes {
		errs = append(errs, s.check(referrer))
	}
	return errors.Join(errs...)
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
			if p.Name != "" {
				all = append(all, p)
			}
		}
	}
	return all, nil
}

// pointsAt reports whether the referrer points at the target, or cannot be read. Kind is zero if unknown.
func (r Reference) pointsAt(referrer, target client.Object, kind schema.GroupKind) bool {
	pointers, err := r.pointers(referrer)
	return err != nil || slices.ContainsFunc(pointers, func(p Pointer) bool { return p.reaches(target, kind) })
}

func (p Pointer) reaches(target client.Object, kind schema.GroupKind) bool {
	// A client ignores the namespace of a cluster-scoped key, so such a pointer still finds its target.
	near := p.Namespace == "" || target.GetNamespace() == "" || p.Namespace == target.GetNamespace()
	return near && p.Name == target.GetName() && p.allows(kind)
}

func (p Pointer) allows(kind schema.GroupKind) bool {
	return kind.Empty() ||
		(p.Kind == "" || strings.EqualFold(p.Kind, kind.Kind)) && (p.Group == nil || strings.EqualFold(*p.Group, kind.Group))
}
