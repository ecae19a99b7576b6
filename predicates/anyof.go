package predicates

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/kindcheck"
	"github.com/quietwatch/quietwatch/internal/object"
)

// AnyOf passes an event if any of the changes passes it. It needs at least one change.
//
// A predicate from another package is called only for updates, and cannot drop lifecycle events. A [Scope] on its own
// would pass every update of its objects, so [Change.Validate] rejects it. Use scope.When(change) instead.
func AnyOf(changes ...predicate.Predicate) Change {
	if len(changes) == 0 {
		return invalid("AnyOf()", errors.New("no change is named (pass at least one, or LifecycleOnly() to pass only "+
			"lifecycle events)"))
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
	return Change{kindcheck.Join(parts...), &rule{
		definition: definition{name: "AnyOf(" + strings.Join(names, ", ") + ")", check: all(checks...)},
		covers: func(obj client.Object) bool {
			return slices.ContainsFunc(parts, func(c Change) bool { return c.covers(obj) })
		},
		passes: func(u update) bool { return slices.ContainsFunc(parts, func(c Change) bool { return c.passes(u) }) },
	}}
}

func asChange(p predicate.Predicate) Change {
	if object.IsNil(p) {
		return invalid("nil", errors.New("a predicate is nil (remove it)"))
	}
	switch known := p.(type) {
	case Change:
		return known
	case *Change:
		return *known
	case Scope, *Scope:
		return invalid(fmt.Sprint(p), fmt.Errorf(
			"%s is a Scope, which selects objects and not changes (use builder.Where, or Scope.When)", p))
	}
	return newChange(fmt.Sprintf("%T", p), nil, func(before, after client.Object) bool {
		return p.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after})
	})
}

func invalid(name string, err error) Change {
	return newChange(name, always(err), func(_, _ client.Object) bool { return true })
}
