package engine

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/advice"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/recovery"
	"github.com/quietwatch/quietwatch/predicates"
)

// Rule decides which events of one watch pass. The builder sets its exported fields.
type Rule struct {
	Where   *predicates.Scope
	Change  predicates.Change
	Filters []predicate.Predicate

	Primary  bool // it is the For watch's
	Unstated bool // Change is the default
	Stated   bool // the watch has When or Loud, so Adaptive leaves it alone
	// Repointed has a function for each reference of the For kind.
	Repointed []func(ctx context.Context, before, after client.Object) bool

	transform intercept.Transform
	panics    recovery.Guard
}

// adapt removes the default rule, for Adaptive.
func (r *Rule) adapt() {
	if r.Unstated && !r.Stated {
		r.Change, r.Unstated = predicates.Change{}, false
	}
}

// describe returns the rule as text. If adaptive is true, it describes the rule as it will be under Adaptive.
func (r *Rule) describe(adaptive bool) string {
	var parts []string
	if r.Where != nil {
		parts = append(parts, "where "+r.Where.String())
	}
	switch {
	case r.Unstated && adaptive && !r.Stated:
		parts = append(parts, "every event")
	case r.Unstated:
		parts = append(parts, "when "+r.Change.String()+" (default)")
	case r.Change != predicates.Change{}:
		parts = append(parts, "when "+r.Change.String())
	case len(r.Filters) == 0:
		parts = append(parts, "every event")
	}
	for _, p := range r.Filters {
		parts = append(parts, "if "+nameOf(p))
	}
	if len(r.Repointed) > 0 {
		parts = append(parts, "or when a reference changes")
	}
	if r.transform == intercept.OwnTransform {
		parts = append(parts, "or when the cache's transform may hide a change")
	}
	return strings.Join(parts, ", ")
}

// judgeLifecycle evaluates a create or delete event. The function ask calls a predicate with that event.
func (r *Rule) judgeLifecycle(obj client.Object, ask func(predicate.Predicate) bool) verdict {
	if r.inScope(obj) && ask(r.Change) && r.filtersPass(ask) {
		return passed
	}
	return dropped
}

// verdict is a rule's decision about an event.
type verdict int

const (
	dropped verdict = iota
	passed
	// binding means that the event passes even if it comes from the request's own write.
	binding
)

func (r *Rule) judge(ctx context.Context, e event.UpdateEvent) verdict {
	before, after := e.ObjectOld, e.ObjectNew
	if was, is := r.inScope(before), r.inScope(after); was != is && !r.disowns(after) {
		return binding
	} else if !was && !is {
		return dropped
	}
	covered := func() bool { return r.Change.Generic(event.GenericEvent{Object: after}) }
	for _, repointed := range r.Repointed {
		if repointed(ctx, before, after) && covered() && !r.disowns(after) {
			return binding
		}
	}
	if r.Change.Update(e) || r.hidesChange(before, after) && covered() {
		if r.filtersPass(func(p predicate.Predicate) bool { return p.Update(e) }) ||
			r.Primary && object.OwnAnnotations.AnnotationsDiffer(before, after) && !r.disowns(after) {
			return passed
		}
	}
	return dropped
}

// hidesChange reports whether an update has no visible change that explains its new resourceVersion. In that case a
// transform has stripped the changed field, or a relist has merged a change with its reversal.
func (r *Rule) hidesChange(before, after client.Object) bool {
	switch {
	case r.transform == intercept.OwnTransform:
		return !compare.Substance.Differs(before, after)
	case object.IsMetadata(after):
		return false
	case r.transform == intercept.SharedTransform:
		return !compare.StoredFields.Differs(before, after)
	}
	return !compare.Stored.Differs(before, after)
}

// disowns reports whether a For object belongs to another controller, because the filters reject its create, delete and
// generic events.
func (r *Rule) disowns(obj client.Object) bool {
	return r.Primary && len(r.Filters) > 0 &&
		!r.filtersPass(func(p predicate.Predicate) bool { return p.Create(event.CreateEvent{Object: obj}) }) &&
		!r.filtersPass(func(p predicate.Predicate) bool { return p.Delete(event.DeleteEvent{Object: obj}) }) &&
		!r.filtersPass(func(p predicate.Predicate) bool { return p.Generic(event.GenericEvent{Object: obj}) })
}

// advise asks this module's predicates for their warnings.
func (r *Rule) advise(probe *advice.Probe) {
	parts := append([]predicate.Predicate{r.Change}, r.Filters...)
	if r.Where != nil {
		parts = append(parts, *r.Where)
	}
	for _, part := range parts {
		switch part := part.(type) {
		case predicates.Change:
			_ = part.Validate(probe)
		case predicates.Scope:
			_ = part.Validate(probe)
		}
	}
}

func (r *Rule) inScope(obj client.Object) bool {
	return r.Where == nil || r.Where.Generic(event.GenericEvent{Object: obj})
}

func (r *Rule) filtersPass(ask func(predicate.Predicate) bool) bool {
	for _, p := range r.Filters {
		pass := true
		_ = r.panics.Run("a predicate", func() { pass = ask(p) })
		if !pass {
			return false
		}
	}
	return true
}
