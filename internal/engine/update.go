package engine

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

// maxChanges is how many paths of one update are listed. An update with more paths is not postponed.
const maxChanges = 32

// These stand for the changes that compare.Changes does not list.
var (
	managedFieldsAlone = []compare.Change{
		{Path: fieldpath.MustParse("metadata.managedFields")[0], Text: "metadata.managedFields", Noise: true},
	}
	unseenStatus = []compare.Change{{Path: fieldpath.MustParse("status")[0], Text: "status"}}
)

// update is an update event. Its facts are worked out when it first concerns a request, since many concern none.
type update struct {
	watch         *Watch
	before, after client.Object
	binding       bool
	selected      sets.Set[reconcile.Request] // woken by a reads.Select, and never postponed

	listed, counted sync.Once
	facts           postpone.Update
	diff            *journal.Diff
}

func (u *update) list() {
	w, before, after := u.watch, u.before, u.after
	changes, more := compare.Changes(before, after, maxChanges)
	u.diff, u.facts = journal.NewDiff(compare.Texts(changes), more), w.factsOf(after, nil)
	if more {
		return
	}
	switch {
	case object.IsMetadata(after):
		// Only the generation of some kinds tells whether more than the status has changed out of sight.
		u.facts.Urgent = !w.Rule.Primary && len(changes) == 0 || w.Rule.Primary && object.HidesContent(after)
		if len(changes) == 0 {
			changes = unseenStatus
		}
	case len(u.diff.Paths) == 0 && w.Rule.hidesChange(before, after):
		u.facts.Urgent = true
	case len(changes) == 0:
		changes = managedFieldsAlone
	case after.GetGeneration() == before.GetGeneration()+1 &&
		slices.ContainsFunc(changes, func(c compare.Change) bool { return !c.In("metadata") }):
		// The other changes explain the generation. On a kind with no status subresource, the status moves it too.
		changes = slices.DeleteFunc(changes, func(c compare.Change) bool { return c.Path.Is("metadata", "generation") })
	}
	u.facts.Changes = changes
	c := w.controller.Load()
	if !c.postponer.MayPostpone(u.facts) {
		return
	}
	u.facts.Urgent = u.binding || object.IsLifecycle(before, after) || object.FinalizersDiffer(before, after) ||
		w.Rule.Primary && compare.StatusWiped(before, after)
	if w.traffic.Made(w.Kind.GroupKind(), after.GetName(), after.GetResourceVersion()) {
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

// findsExcluded reports whether the request's object is excluded at the time of the update.
func (u *update) findsExcluded(request reconcile.Request) bool {
	if u.watch.Rule.Primary { // The cache may be ahead of this event.
		return u.watch.Rule.excludes(u.after)
	}
	return u.watch.controller.Load().excludes(request)
}

// mayBeRestamp reports whether the update changes only what a restamp can change.
func (u *update) mayBeRestamp() bool {
	u.listed.Do(u.list)
	return len(u.facts.Changes) > 0 &&
		!slices.ContainsFunc(u.facts.Changes, func(c compare.Change) bool { return c.Form == compare.Value })
}
