package predicates

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// Scope says which objects matter. It passes every event of an object within it, and an update that enters
// or leaves it. The zero value holds every object.
type Scope struct{ set *objectSet }

type objectSet struct {
	definition
	holds func(client.Object) bool
}

func newScope(name string, check func(client.Object) error, holds func(client.Object) bool) Scope {
	return Scope{&objectSet{definition{name: name, check: check}, holds}}
}

// Named holds the objects with one of these names, in any namespace. None named, or "", means any.
func Named(names ...string) Scope {
	return oneOf(call("Named", names...), names, client.Object.GetName)
}

// InNamespace holds the objects in one of these namespaces. None named, or "", means any.
//
// A cluster-scoped object is in no namespace. The builder warns of such a watch.
func InNamespace(namespaces ...string) Scope {
	scope := oneOf(call("InNamespace", namespaces...), namespaces, client.Object.GetNamespace)
	if scope.set.holds != nil && !scope.set.holds(&metav1.PartialObjectMetadata{}) {
		scope.set.advise = needsNamespace(scope.String())
	}
	return scope
}

func oneOf(name string, values []string, get func(client.Object) string) Scope {
	wanted := sets.New[string]()
	for _, value := range values {
		if strings.ContainsAny(value, "/*,") {
			err := fmt.Errorf("%s: %q is not one exact name (list each apart, and give the namespace to InNamespace)",
				name, value)
			return newScope(name, always(err), nil)
		}
		// Few kinds allow capitals in a name, so both spellings count.
		wanted.Insert(strings.TrimSpace(value), strings.ToLower(strings.TrimSpace(value)))
	}
	every := len(wanted) == 0 || wanted.Has("")
	return newScope(name, nil, func(obj client.Object) bool { return every || wanted.Has(get(obj)) })
}

// Labeled holds the objects whose labels match.
func Labeled(selector labels.Selector) Scope {
	if selector == nil {
		return newScope("Labeled(nil)", always(errors.New("Labeled: the selector is nil")), nil)
	}
	return newScope(call("Labeled", selector.String()), nil, func(obj client.Object) bool {
		return selector.Matches(labels.Set(obj.GetLabels()))
	})
}

// Satisfying holds the objects for which test is true.
func Satisfying[T client.Object](test func(T) bool) Scope {
	name := fmt.Sprintf("Satisfying(func(%s) bool)", reflect.TypeFor[T]())
	return newScope(name, takes[T](name, test == nil), func(obj client.Object) bool { return test(obj.(T)) })
}

// And holds the objects that are in this Scope and in all the others.
func (s Scope) And(others ...Scope) Scope { return s.combine("And", others, false) }

// Or holds the objects that are in this Scope or in any of the others.
func (s Scope) Or(others ...Scope) Scope { return s.combine("Or", others, true) }

// combine gives the decisive answer as soon as one of the scopes does.
func (s Scope) combine(method string, others []Scope, decisive bool) Scope {
	if len(others) == 0 {
		return s
	}
	scopes := append([]Scope{s}, others...)
	names := make([]string, len(scopes))
	checks := make([]func(client.Object) error, len(scopes))
	for i, scope := range scopes {
		names[i], checks[i] = scope.String(), scope.Validate
	}
	name := fmt.Sprintf("%s.%s(%s)", s, method, strings.Join(names[1:], ", "))
	combined := newScope(name, all(checks...), func(obj client.Object) bool {
		return slices.ContainsFunc(scopes, func(scope Scope) bool { return scope.holds(obj) == decisive }) == decisive
	})
	combined.set.advise = asking(checks...)
	return combined
}

// When passes any of the changes, for objects within the Scope. Objects outside it pass nothing, and an
// update that enters or leaves it always passes.
func (s Scope) When(changes ...predicate.Predicate) Change {
	change := AnyOf(changes...)
	return Change{&rule{
		definition: definition{
			name:  fmt.Sprintf("%s.When(%s)", s, change),
			check: all(s.Validate, change.Validate), advise: asking(s.Validate, change.Validate),
		},
		covers: func(obj client.Object) bool { return s.holds(obj) && change.covers(obj) },
		passes: func(u update) bool {
			was, is := s.holds(u.before), s.holds(u.actual)
			return was != is || is && change.passes(u)
		},
	}}
}

// Create passes an object within the Scope.
func (s Scope) Create(e event.CreateEvent) bool { return s.admits(e.Object) }

// Delete passes an object within the Scope.
func (s Scope) Delete(e event.DeleteEvent) bool { return s.admits(e.Object) }

// Generic passes an object within the Scope.
func (s Scope) Generic(e event.GenericEvent) bool { return s.admits(e.Object) }

// Update passes if the old or the new object is within the Scope.
func (s Scope) Update(e event.UpdateEvent) bool {
	return s.admits(e.ObjectOld) || s.admits(e.ObjectNew)
}

// String returns the Scope as it would be written in Go.
func (s Scope) String() string {
	if s.set == nil {
		return "every object"
	}
	return s.set.name
}

// Validate reports why the Scope cannot judge objects such as obj. See [Change.Validate].
func (s Scope) Validate(obj client.Object) error {
	if s.set == nil {
		return nil
	}
	return s.set.validate(obj)
}

func (s Scope) admits(obj client.Object) bool {
	return s.set == nil || s.set.judge(obj, func() bool { return s.set.holds(obj) })
}

func (s Scope) holds(obj client.Object) bool { return s.set == nil || s.set.holds(obj) }
