package engine

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/repeats"
)

// maxChanges is how many paths of one update are listed. An update with more paths is not postponed.
const maxChanges = 32

// postponable is an update that Adaptive may postpone. Its paths are worked out when it first concerns a request.
type postponable struct {
	watch    *Watch
	selected sets.Set[reconcile.Request] // woken by a reads.Select, and never postponed

	listed sync.Once
	paths  []repeats.Path // nil if there are none, or too many
	// changes holds the same paths in a readable form.
	changes []compare.Change

	counted sync.Once
	cause   journal.Cause
}

// mayPostpone reports whether the event is an ordinary update, on a watch without When or Loud.
func (w *Watch) mayPostpone(e *informerEvent, v verdict) bool {
	return w.controller.Load().repeats != nil && !w.Rule.Stated && v == passed && e.kind == journal.Update &&
		!object.IsLifecycle(e.before, e.object) && !object.FinalizersDiffer(e.before, e.object)
}

func (u *postponable) list(before, after client.Object) {
	changes, ok := compare.Changes(before, after, maxChanges)
	if !ok || len(changes) == 0 {
		return
	}
	u.changes, u.paths = changes, make([]repeats.Path, len(changes))
	for i, change := range changes {
		u.paths[i] = repeats.Path(maphash.Comparable(u.watch.seed, change))
	}
}

// postponeRepeat parks the request and returns true if the event can wait longer than pacing would delay it anyway.
func (q *eventQueue) postponeRepeat(
	request reconcile.Request, opts priorityqueue.AddOpts, urgency urgency, paced time.Duration,
) bool {
	u, c := q.update, q.controller
	if u.listed.Do(func() { u.list(q.before, q.after) }); u.paths == nil || u.selected.Has(request) {
		return false
	}
	ownNoise := urgency == ownWrite && !compare.Substance.Differs(q.before, q.after)
	delay := c.repeats.Update(request, u.paths, ownNoise)
	if delay <= paced {
		return false
	}
	u.counted.Do(func() {
		var all, substantial []string
		for _, change := range u.changes {
			if !slices.Contains(all, change.Path) {
				if all = append(all, change.Path); !change.IsNoise() {
					substantial = append(substantial, change.Path)
				}
			}
		}
		slices.Sort(substantial)
		// The request may stay parked for long, so its cause must not keep the objects alive.
		u.cause = q.cause
		u.cause.Diff = journal.KnownDiff(substantial)
		c.journal.Postponed(q.cause.Watch, all)
	})
	c.journal.Note(request, &u.cause)
	q.postpone(request, ptr.Deref(opts.Priority, 0), delay)
	return true
}

// learn tells Adaptive how a reconcile ended.
func (r *run) learn(failed bool) {
	c := r.controller
	if !failed && !r.worked.Load() {
		c.repeats.Idle(r.request, r.wroteNoise.Load())
		return
	}
	// Events that arrived during the reconcile were postponed before it was known that the reconcile did work.
	c.repeats.Forget(r.request)
	c.gate.release(r.request, postponed)
}
