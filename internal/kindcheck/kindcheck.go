// Package kindcheck lets the builder check a rule against what only a cluster knows of the watched kind. A rule's own
// Validate sees nothing but a Go type.
package kindcheck

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// Kind is a watched kind.
type Kind struct {
	// Object is an object from the watch, or an empty one.
	Object client.Object
	// Typed is an object of the kind's Go type, or nil if the scheme has none.
	Typed client.Object
	// Namespaced reports whether the kind is namespaced. It may call the discovery API.
	Namespaced func() (bool, error)
}

// Check returns the mistake in a rule, if there is one. If it is not decided, a later object may show one.
type Check func(Kind) (decided bool, mistake error)

// Checks is embedded in a predicate, under an unexported name, to give it checks without giving it exported methods.
// It is comparable, and its zero value has none.
type Checks struct{ list *[]Check }

func (c Checks) checks() []Check {
	if c.list == nil {
		return nil
	}
	return *c.list
}

// New returns Checks with one check.
func New(check Check) Checks { return Checks{&[]Check{check}} }

// Join returns the checks of all the predicates.
func Join[P predicate.Predicate](predicates ...P) Checks {
	var all []Check
	for _, p := range predicates {
		if checked, ok := any(p).(interface{ checks() []Check }); ok {
			all = slices.Concat(all, checked.checks())
		}
	}
	return Checks{&all}
}

// Run returns the mistakes that the checks find, and the checks that are not decided yet.
func Run(c Checks, kind Kind) (mistakes []error, undecided Checks) {
	var left []Check
	for _, check := range c.checks() {
		if decided, mistake := check(kind); mistake != nil {
			mistakes = append(mistakes, mistake)
		} else if !decided {
			left = append(left, check)
		}
	}
	if len(left) > 0 {
		undecided.list = &left
	}
	return mistakes, undecided
}
