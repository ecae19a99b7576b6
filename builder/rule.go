package builder

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/compare"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/recovery"
	"github.com/quietwatch/quietwatch/predicates"
)

// rule decides which events of one watch pass.
type rule struct {
	where   *predicates.Scope
	change  predicates.Change
	filters []predicate.Predicate

	primary     bool // of the For watch
	unstated    bool // change is the default
	transformed bool // the cache may have stripped what changed
	repointed   []func(ctx context.Context, before, after client.Object) bool
	panics      recovery.Guard
}

type validator interface{ Validate(client.Object) error }

// newRule checks the options against watched, the object as events will show it.
func newRule(d declaration, filters []predicate.Predicate, watched client.Object) (*rule, error) {
	r := &rule{primary: d.method == viaFor, filters: slices.Concat(filters, slices.Concat(d.predicates...))}
	var errs []error
	refuse := func(mistaken bool, mistake string) {
		if mistaken {
			errs = append(errs, errors.New(mistake))
		}
	}
	refuse(d.nilOption, "an option is nil")
	refuse(d.loud && len(d.when) > 0, "Loud passes every event and When only some (keep one)")
	refuse(len(d.predicates) > 1, "WithPredicates is given twice (pass all predicates to one)")
	switch {
	case len(d.when) > 0:
		r.change = predicates.AnyOf(slices.Concat(d.when...)...)
	case d.loud || len(r.filters) > 0:
	case r.primary:
		r.change, r.unstated = predicates.DesiredStateChanged(), true
	default:
		r.change, r.unstated = predicates.AnythingChanged(), true
	}
	errs = append(errs, r.change.Validate(watched))
	if len(d.where) > 0 {
		r.where = ptr.To(d.where[0].And(d.where[1:]...))
		errs = append(errs, r.where.Validate(watched))
	}
	for _, p := range r.filters {
		refuse(object.IsNil(p), "a predicate is nil")
		if v, ok := p.(validator); ok && !object.IsNil(p) {
			errs = append(errs, v.Validate(watched))
		}
	}
	return r, errors.Join(errs...)
}

func (r *rule) String() string {
	var parts []string
	if r.where != nil {
		parts = append(parts, "where "+r.where.String())
	}
	switch {
	case r.unstated:
		parts = append(parts, "when "+r.change.String()+" (default)")
	case r.change != predicates.Change{}:
		parts = append(parts, "when "+r.change.String())
	case len(r.filters) == 0:
		parts = append(parts, "every event")
	}
	for _, p := range r.filters {
		parts = append(parts, "if "+nameOf(p))
	}
	if len(r.repointed) > 0 {
		parts = append(parts, "or when a reference changes")
	}
	if r.transformed {
		parts = append(parts, "or when the cache's transform may hide a change")
	}
	return strings.Join(parts, ", ")
}

// judgeLifecycle judges a create or a delete, which ask puts to a predicate.
func (r *rule) judgeLifecycle(obj client.Object, ask func(predicate.Predicate) bool) verdict {
	if r.inScope(obj) && ask(r.change) && r.filtersPass(ask) {
		return passed
	}
	return dropped
}

// verdict is what a rule says of an event.
type verdict int

const (
	dropped verdict = iota
	passed
	// binding also holds for the echo of a request's own write.
	binding
)

func (r *rule) judge(ctx context.Context, e event.UpdateEvent) verdict {
	before, after := e.ObjectOld, e.ObjectNew
	if was, is := r.inScope(before), r.inScope(after); was != is {
		return binding
	} else if !is {
		return dropped
	}
	covered := func() bool { return r.change.Generic(event.GenericEvent{Object: after}) }
	for _, repointed := range r.repointed {
		if repointed(ctx, before, after) && covered() {
			return binding
		}
	}
	if r.change.Update(e) || r.transformed && !compare.Substance.Differs(before, after) && covered() {
		if r.filtersPass(func(p predicate.Predicate) bool { return p.Update(e) }) ||
			r.primary && object.OwnAnnotations.AnnotationsDiffer(before, after) {
			return passed
		}
	}
	return dropped
}

func (r *rule) inScope(obj client.Object) bool {
	return r.where == nil || r.where.Generic(event.GenericEvent{Object: obj})
}

func (r *rule) filtersPass(ask func(predicate.Predicate) bool) bool {
	for _, p := range r.filters {
		pass := true
		_ = r.panics.Run("a predicate", func() { pass = ask(p) })
		if !pass {
			return false
		}
	}
	return true
}
