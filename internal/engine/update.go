package engine

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

// beyondReach has, for a reach, the part of an object in which no change can be postponed.
var beyondReach = [...]*compare.Part{
	postpone.Noise: compare.Substance, postpone.Status: compare.Desired, postpone.StatusAndMetadata: compare.Content,
	postpone.Everything: nil,
}

// These stand for the changes that compare.Changes does not list.
var (
	managedFieldsAlone = []compare.Change{
		{Path: fieldpath.MustParse("metadata.managedFields")[0], Text: "metadata.managedFields", Noise: true},
	}
	wholeStatus = []compare.Change{{Path: fieldpath.MustParse("status")[0], Text: "status"}}
)

// update is an update event. Its facts are worked out when it first concerns a request, since many concern none.
type update struct {
	watch         *Watch
	before, after client.Object // before is nil if the event is no update
	binding       bool
	selected      sets.Set[reconcile.Request] // woken by a reads.Select, and never postponed

	examined, counted sync.Once
	diff              *journal.Diff
	listed            []compare.Change // for the journal's evidence; empty if the event shows no change
	facts             *postpone.Update // nil if the postponer has no use for them
}

// examine lists the paths only if the update may wait, or if someone reads the evidence.
func (u *update) examine() {
	w, c := u.watch, u.watch.controller.Load()
	reach := c.postponer.Reach(w.settings())
	if beyond := beyondReach[reach]; !c.journal.Weighing() &&
		(reach == postpone.Nothing || beyond != nil && beyond.Differs(u.before, u.after)) {
		u.diff = journal.LazyDiff(u.before, u.after)
	} else {
		u.list()
	}
}

func (u *update) list() {
	w, before, after := u.watch, u.before, u.after
	changes, more := compare.Changes(before, after, journal.MaxChanges)
	u.diff, u.facts = journal.KnownDiff(changes, more), ptr.To(w.factsOf(after, nil))
	listed := changes
	switch {
	case more:
		beyond := beyondReach[w.controller.Load().postponer.Reach(w.settings())]
		changes, u.facts.Many = wholeStatus, true
		u.facts.Urgent = object.IsMetadata(after) || beyond != nil && beyond.Differs(before, after)
	case object.IsMetadata(after):
		// Only the generation of some kinds tells whether more than the status has changed out of sight.
		u.facts.Urgent = !w.Rule.Primary && len(changes) == 0 || w.Rule.Primary && object.HidesContent(after)
		if len(changes) == 0 {
			changes = wholeStatus
		}
	case !slices.ContainsFunc(changes, compare.Change.Substantial) && w.Rule.hidesChange(before, after):
		u.facts.Urgent = true
	case len(changes) == 0:
		changes = managedFieldsAlone
	case after.GetGeneration() == before.GetGeneration()+1 && len(changes) > 1 &&
		(w.Rule.transform != intercept.OwnTransform || !compare.Desired.Differs(before, after)):
		// The other changes explain the generation. On some kinds, the status or an annotation moves it too.
		changes = slices.DeleteFunc(changes, func(c compare.Change) bool { return c.Path.Is("metadata", "generation") })
	}
	if u.facts.Changes, u.listed = changes, changes; more {
		u.listed = listed
	} else if u.facts.Urgent && !slices.ContainsFunc(listed, compare.Change.Substantial) { // Its real change is hidden.
		u.listed = nil
	}
	c := w.controller.Load()
	if !c.postponer.MayPostpone(*u.facts) {
		return
	}
	u.facts.Urgent = u.binding || object.IsLifecycle(before, after) || object.FinalizersDiffer(before, after) ||
		w.Rule.Primary && compare.StatusWiped(before, after)
	if w.traffic.Made(w.Kind.GroupKind(), client.ObjectKeyFromObject(after), after.GetResourceVersion()) {
		u.facts.Writer = postpone.Manager
	}
}

// factsOf describes changes of one of the watch's objects.
func (w *Watch) factsOf(obj client.Object, changes []compare.Change) postpone.Update {
	return postpone.Update{
		Watch: w.settings(), Changes: changes,
		Object: postpone.Object{NamespacedName: client.ObjectKeyFromObject(obj), UID: obj.GetUID()},
	}
}

func (w *Watch) settings() postpone.Watch {
	return postpone.Watch{Name: w.Name, Primary: w.Rule.Primary, Choice: w.Rule.Choice}
}

// decide asks the postponer how long the update can wait for this request.
func (u *update) decide(request reconcile.Request, o origin) postpone.Decision {
	if u.examined.Do(u.examine); u.facts == nil {
		return postpone.Decision{}
	}
	facts := *u.facts
	facts.Writer, facts.Alone = max(facts.Writer, o.writer), o.alone
	facts.Urgent = facts.Urgent || o.urgent || u.selected.Has(request)
	return u.watch.controller.Load().postponer.Decide(request, facts)
}

// mayBeRestamp reports whether the update changes only what a restamp can change.
func (u *update) mayBeRestamp() bool {
	u.examined.Do(u.examine)
	return u.facts != nil && len(u.facts.Changes) > 0 &&
		!slices.ContainsFunc(u.facts.Changes, func(c compare.Change) bool { return c.Form == compare.Value })
}
