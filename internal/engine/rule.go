package engine

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/recovery"
	"github.com/quietwatch/quietwatch/predicates"
)

// Rule decides which events of one watch pass.
type Rule struct {
	Where   *predicates.Scope
	Change  predicates.Change
	Filters []predicate.Predicate

	Primary     bool // of the For watch
	Unstated    bool // Change is the default
	transformed bool // the cache may have stripped what changed
	Repointed   []func(ctx context.Context, before, after client.Object) bool
	panics      recovery.Guard
}

func (r *Rule) String() string {
	var parts []string
	if r.Where != nil {
		parts = append(parts, "where "+r.Where.String())
	}
	switch {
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
	if r.transformed {
		parts = append(parts, "or when the cache's transform may hide a change")
	}
	return strings.Join(parts, ", ")
}

// judgeLifecycle judges a create or a delete, which ask puts to a predicate.
func (r *Rule) judgeLifecycle(obj client.Object, ask func(predicate.Predicate) bool) verdict {
	if r.inScope(obj) && ask(r.Change) && r.filtersPass(ask) {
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

func (r *Rule) judge(ctx context.Context, e event.UpdateEvent) verdict {
	before, after := e.ObjectOld, e.ObjectNew
	if was, is := r.inScope(before), r.inScope(after); was != is {
		return binding
	} else if !is {
		return dropped
	}
	covered := func() bool { return r.Change.Generic(event.GenericEvent{Object: after}) }
	for _, repointed := range r.Repointed {
		if repointed(ctx, before, after) && covered() {
			return binding
		}
	}
	if r.Change.Update(e) || r.transformed && !compare.Substance.Differs(before, after) && covered() {
		if r.filtersPass(func(p predicate.Predicate) bool { return p.Update(e) }) ||
			r.Primary && object.OwnAnnotations.AnnotationsDiffer(before, after) {
			return passed
		}
	}
	return dropped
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
