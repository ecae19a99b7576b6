package predicates

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/object"
)

// AnyOf passes what any of the changes passes.
//
// A predicate from elsewhere is asked about updates only: lifecycle events pass whatever it says. A bare
// [Scope] would pass every update within it, and is refused; say scope.When(change).
func AnyOf(changes ...predicate.Predicate) Change {
	if len(changes) == 0 {
		return invalid("AnyOf()", errors.New("no change is named (say LifecycleOnly() if none is meant)"))
	}
	parts := make([]Change, len(changes))
	names := make([]string, len(changes))
	checks := make([]func(client.Object) error, len(changes))
	for i, p := range changes {
		parts[i] = asChange(p)
		names[i], checks[i] = parts[i].String(), parts[i].Validate
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return Change{&rule{
		definition: definition{
			name: "AnyOf(" + strings.Join(names, ", ") + ")", check: all(checks...), advise: asking(checks...),
		},
		covers: func(obj client.Object) bool {
			return slices.ContainsFunc(parts, func(c Change) bool { return c.covers(obj) })
		},
		passes: func(u update) bool { return slices.ContainsFunc(parts, func(c Change) bool { return c.passes(u) }) },
	}}
}

func asChange(p predicate.Predicate) Change {
	if object.IsNil(p) {
		return invalid("nil", errors.New("a predicate is nil"))
	}
	switch known := p.(type) {
	case Change:
		return known
	case *Change:
		return *known
	case Scope, *Scope:
		return invalid(fmt.Sprint(p), fmt.Errorf(
			"%s is a Scope, which picks objects and not changes (use builder.Where, or Scope.When)", p))
	}
	return newChange(fmt.Sprintf("%T", p), nil, func(before, after client.Object) bool {
		return p.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after})
	})
}

func invalid(name string, err error) Change {
	return newChange(name, always(err), func(_, _ client.Object) bool { return true })
}
