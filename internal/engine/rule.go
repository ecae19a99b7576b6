package engine

import (
	"context"
	"regexp"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/postpone"
	"github.com/quietwatch/quietwatch/internal/recovery"
	"github.com/quietwatch/quietwatch/predicates"
)

// Rule decides which events of one watch pass. The builder sets its exported fields.
type Rule struct {
	Where   *predicates.Scope
	Change  predicates.Change
	Filters []predicate.Predicate

	Primary bool // it is the For watch's
	Choice  postpone.Choice
	// Repointed has a function for each reference of the For kind.
	Repointed []func(ctx context.Context, before, after client.Object) bool

	transform intercept.Transform
	panics    recovery.Guard
}

func (r *Rule) describe() string {
	var parts []string
	if r.Where != nil {
		parts = append(parts, "where "+r.Where.String())
	}
	switch {
	case r.Change != predicates.Change{}:
		parts = append(parts, "when "+r.Change.String())
	case len(r.Filters) == 0:
		parts = append(parts, "every event")
	}
	for _, p := range r.Filters {
		parts = append(parts, "if "+nameOf(p))
	}
	drops := len(r.Filters) > 0 || r.Change != predicates.Change{}
	if len(r.Repointed) > 0 && drops {
		parts = append(parts, "or when a reference changes")
	}
	if r.transform == intercept.OwnTransform && r.Change != (predicates.Change{}) {
		parts = append(parts, "or when the cache's transform may hide a change")
	}
	return strings.Join(parts, ", ")
}

var (
	// literalsOnly matches a rule whose arguments are strings and other such rules. A function cannot be printed.
	literalsOnly = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|\.Ignoring\(|` + constructor + `|[), ])+$`)
	token        = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + constructor)
)

const constructor = `(?:AnyOf|LifecycleOnly|` +
	`(?:Annotation|Anything|Condition|DesiredState|Generation|Label|Path|Status)Changed)\(`

// code returns the Change as Go code that compiles, or "" if there is none.
func (r *Rule) code() string {
	if r.Change == (predicates.Change{}) {
		return "predicates.AnythingChanged()"
	}
	if !literalsOnly.MatchString(r.Change.String()) {
		return ""
	}
	return token.ReplaceAllStringFunc(r.Change.String(), func(text string) string {
		if text[0] == '"' {
			return text
		}
		return "predicates." + text
	})
}

// judgeLifecycle evaluates a create or delete event. The function ask calls a predicate with that event.
func (r *Rule) judgeLifecycle(obj client.Object, ask func(predicate.Predicate) bool) verdict {
	if r.inScope(obj) && ask(r.Change) && r.filtersPass(ask) {
		return passed
	}
	return dropped
}

// passesObserved reports whether an event that the rule dropped passes under ObserveOnly. That keeps the scopes and the
// filters in force, because they may keep another controller's objects away.
func (r *Rule) passesObserved(e *informerEvent, ask func(predicate.Predicate) bool) bool {
	return (r.covers(e.object) || e.before != nil && r.covers(e.before)) && r.filtersPass(ask)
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
// generic events. It asks about the generic event first, because some predicates act on creates and deletes.
func (r *Rule) disowns(obj client.Object) bool {
	return r.Primary && len(r.Filters) > 0 &&
		!r.filtersPass(func(p predicate.Predicate) bool { return p.Generic(event.GenericEvent{Object: obj}) }) &&
		!r.filtersPass(func(p predicate.Predicate) bool { return p.Create(event.CreateEvent{Object: obj}) }) &&
		!r.filtersPass(func(p predicate.Predicate) bool { return p.Delete(event.DeleteEvent{Object: obj}) })
}

// excludes reports whether a For object is paused, or belongs to another controller.
func (r *Rule) excludes(obj client.Object) bool { return !r.covers(obj) || r.disowns(obj) }

func (r *Rule) mayExclude() bool {
	return r.Where != nil || len(r.Filters) > 0 || r.Change != predicates.Change{}
}

// covers reports whether the object is within Where, and within the scope of a Scope.When.
func (r *Rule) covers(obj client.Object) bool {
	return r.inScope(obj) && r.Change.Generic(event.GenericEvent{Object: obj})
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
