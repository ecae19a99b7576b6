package builder

import (
	"errors"
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/engine"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/postpone"
	"github.com/quietwatch/quietwatch/predicates"
)

type validator interface{ Validate(client.Object) error }

// setRule fills in r, and checks the options against watched, the object as events will show it.
func setRule(r *engine.Rule, d declaration, filters []predicate.Predicate, watched client.Object) error {
	r.Primary, r.Filters = d.method == viaFor, slices.Concat(filters, slices.Concat(d.predicates...))
	var errs []error
	refuse := func(mistaken bool, mistake string) {
		if mistaken {
			errs = append(errs, errors.New(mistake))
		}
	}
	refuse(d.nilOption, "an option is nil (remove it)")
	refuse(d.loud && len(d.when) > 0, "Loud passes every event, but When passes only some (remove one of them)")
	refuse(len(d.predicates) > 1, "WithPredicates is given twice (pass all the predicates in one call)")
	switch {
	case len(d.when) > 0:
		r.Change, r.Choice = predicates.AnyOf(slices.Concat(d.when...)...), postpone.Stated
	case d.loud:
		r.Choice = postpone.Stated
	case len(r.Filters) > 0:
		r.Choice = postpone.Predicates
	}
	errs = append(errs, r.Change.Validate(watched))
	if len(d.where) > 0 {
		r.Where = ptr.To(d.where[0].And(d.where[1:]...))
		errs = append(errs, r.Where.Validate(watched))
	}
	for _, p := range r.Filters {
		refuse(object.IsNil(p), "a predicate is nil (remove it)")
		if v, ok := p.(validator); ok && !object.IsNil(p) {
			errs = append(errs, v.Validate(watched))
		}
	}
	return errors.Join(errs...)
}
