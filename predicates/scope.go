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

	"github.com/quietwatch/quietwatch/internal/kindcheck"
)

// Scope is a predicate that decides which objects matter. It passes every event of an object that is in the scope, and
// every update that moves an object into or out of it. Create one with [Named], [InNamespace], [Labeled] or
// [Satisfying]. The zero value contains every object.
type Scope struct {
	kindChecks
	set *objectSet
}

type objectSet struct {
	definition
	holds func(client.Object) bool
}

func newScope(name string, check func(client.Object) error, holds func(client.Object) bool) Scope {
	return Scope{set: &objectSet{definition{name: name, check: check}, holds}}
}

// Named selects the objects that have one of these exact names, in any namespace. If you pass no names, or one of them
// is "", it selects every object.
func Named(names ...string) Scope {
	return oneOf(call("Named", names...), names, client.Object.GetName)
}

// InNamespace selects the objects in one of these namespaces. If you pass no namespaces, or one of them is "", it
// selects every object.
//
// A cluster-scoped object is in no namespace, so it never matches one. This module's builder rejects such a watch.
func InNamespace(namespaces ...string) Scope {
	scope := oneOf(call("InNamespace", namespaces...), namespaces, client.Object.GetNamespace)
	if scope.set.holds != nil && !scope.set.holds(&metav1.PartialObjectMetadata{}) {
		scope.kindChecks = needsNamespace(scope.String())
	}
	return scope
}

func oneOf(name string, values []string, get func(client.Object) string) Scope {
	wanted := sets.New[string]()
	for _, value := range values {
		if strings.ContainsAny(value, "/*,") {
			err := fmt.Errorf("%s: %q is not one exact name (pass each name as a separate argument, and pass a namespace "+
				"to InNamespace)", name, value)
			return newScope(name, always(err), nil)
		}
		// Few kinds allow capitals in a name, so both spellings count.
		wanted.Insert(strings.TrimSpace(value), strings.ToLower(strings.TrimSpace(value)))
	}
	every := len(wanted) == 0 || wanted.Has("")
	return newScope(name, nil, func(obj client.Object) bool { return every || wanted.Has(get(obj)) })
}

// Labeled selects the objects whose labels match the selector, which must not be nil.
func Labeled(selector labels.Selector) Scope {
	if selector == nil {
		return newScope("Labeled(nil)", always(errors.New("Labeled: the selector is nil (pass labels.Everything() to match "+
			"every object)")), nil)
	}
	return newScope(call("Labeled", selector.String()), nil, func(obj client.Object) bool {
		return selector.Matches(labels.Set(obj.GetLabels()))
	})
}

// Satisfying selects the objects for which test returns true.
func Satisfying[T client.Object](test func(T) bool) Scope {
	name := fmt.Sprintf("Satisfying(func(%s) bool)", reflect.TypeFor[T]())
	return newScope(name, takes[T](name, test == nil), func(obj client.Object) bool { return test(obj.(T)) })
}

// And selects the objects that are in this Scope and in all the others.
func (s Scope) And(others ...Scope) Scope { return s.combine("And", others, false) }

// Or selects the objects that are in this Scope or in any of the others.
func (s Scope) Or(others ...Scope) Scope { return s.combine("Or", others, true) }

// combine returns a Scope whose answer is the value of decisive as soon as one of the scopes gives that answer.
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
	combined.kindChecks = kindcheck.Join(scopes...)
	return combined
}

// When returns a Change that passes any of the changes, but only for objects in the Scope. It drops all events of
// objects outside the Scope, including lifecycle events. An update that moves an object into or out of the Scope always
// passes.
func (s Scope) When(changes ...predicate.Predicate) Change {
	change := AnyOf(changes...)
	return Change{kindcheck.Join[predicate.Predicate](s, change), &rule{
		definition: definition{
			name:  fmt.Sprintf("%s.When(%s)", s, change),
			check: all(s.Validate, change.Validate),
		},
		covers: func(obj client.Object) bool { return s.holds(obj) && change.covers(obj) },
		passes: func(u update) bool {
			was, is := s.holds(u.before), s.holds(u.actual)
			return was != is || is && change.passes(u)
		},
	}}
}

// Create passes the event if its object is in the Scope.
func (s Scope) Create(e event.CreateEvent) bool { return s.admits(e.Object) }

// Delete passes the event if its object is in the Scope.
func (s Scope) Delete(e event.DeleteEvent) bool { return s.admits(e.Object) }

// Generic passes the event if its object is in the Scope.
func (s Scope) Generic(e event.GenericEvent) bool { return s.admits(e.Object) }

// Update passes the event if the old or the new object is in the Scope.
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

// Validate returns an error if the Scope cannot be used for objects of obj's type. See [Change.Validate].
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
