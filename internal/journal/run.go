package journal

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// soonEnough is how soon a requeue must be due for the controller not to need an event as well.
const soonEnough = time.Minute

// Run is the journal's part of one reconcile.
type Run struct {
	Began time.Time
	// Timer is true if a requeue or a poll has fallen due, or a retry was pending.
	Timer bool
	// ByRequeue is true if the request's own requeue or retry is a cause. ByOthers is true if anything is a cause but that
	// and the request's own writes.
	ByRequeue, ByOthers bool
	// Carried is true if an earlier reconcile has passed its ByOthers on. See CarryCause.
	Carried bool

	journal *Journal
	request reconcile.Request
	pending *pending
	earlier clock
	carry   bool
}

// Begin starts a Run, whose causes are the events that have arrived for the request.
func (j *Journal) Begin(request reconcile.Request) Run {
	j.mu.Lock()
	p, timer := j.pending.Get(request), j.clocks.Get(request)
	j.pending.Delete(request)
	j.clocks.Delete(request)
	j.history.runs++
	j.mu.Unlock()

	r := Run{journal: j, request: request, Began: time.Now(), pending: p, earlier: timer}
	if p == nil {
		r.pending = &pending{wanted: timer.dropped == nil}
	}
	if timer.event != "" {
		// Only the rate limiter knows when a retry is due.
		r.Timer = p == nil || !r.Began.Before(timer.due)
		if p == nil || r.Timer && timer.event != Retry {
			r.ByRequeue = timer.event != Drift
			r.pending.add(&Cause{Event: timer.event, Unwanted: timer.dropped != nil, Own: r.ByRequeue})
		}
		r.pending.wanted = r.pending.wanted || timer.dropped == nil && timer.due.Sub(r.Began) < soonEnough
	}
	for _, at := range timer.conflicted {
		r.pending.addPlace(at)
	}
	r.ByOthers, r.Carried = r.pending.others, timer.carried
	first := unknown
	if len(r.pending.noted) > 0 {
		first = r.pending.noted[0].Event
	}
	j.byCause[first].Inc()
	return r
}

// Causes returns the events that led to the reconcile. The caller must not modify their paths.
func (r *Run) Causes() []Explanation { return r.pending.explained() }

// Unweighed reports whether a cause of the reconcile is not Weighed.
func (r *Run) Unweighed() bool { return r.pending.unweighed }

// CarryCause passes ByOthers on to the reconcile that follows this one's requeue or retry. Call it before End.
func (r *Run) CarryCause() { r.carry = r.ByOthers || r.Carried }

// Unwanted reports whether the rules would have prevented the reconcile.
func (r *Run) Unwanted() bool { return !r.pending.wanted }

// dropped returns the events behind an unwanted reconcile: its own, or else those behind the requeue that caused it.
func (r *Run) dropped() []place {
	if len(r.pending.places) == 0 {
		return r.earlier.dropped
	}
	return r.pending.places
}

// ByOwnWrite reports whether an event from the request's own write to that kind is among the causes.
func (r *Run) ByOwnWrite(kind schema.GroupKind) bool {
	return slices.ContainsFunc(r.pending.noted, func(c Cause) bool {
		return c.Own && c.Watch != nil && c.Watch.kind.GroupKind() == kind
	})
}

// ChangedByOthers reports whether another writer's change of that path is known to be among the causes.
func (r *Run) ChangedByOthers(kind schema.GroupKind, key client.ObjectKey, path string) bool {
	return slices.ContainsFunc(r.pending.noted, func(c Cause) bool {
		if c.Own || c.Diff == nil || c.Object != key || c.Watch.kind.GroupKind() != kind {
			return false
		}
		paths, _ := c.Diff.Paths()
		return slices.Contains(paths, path)
	})
}

// End records the outcome of the reconcile, as one word, and the requeue that follows it, if any. Asked is the
// RequeueAfter that the reconciler returned, which a drift poll may have replaced.
func (r *Run) End(outcome string, effect Effect, next Event, after, asked time.Duration) {
	j := r.journal
	recorded := j.Recording()
	if !j.Weighing() && next == "" {
		return
	}
	if recorded {
		r.Causes() // Not under the lock.
	}
	timer := clock{event: next, due: time.Now().Add(after), carried: r.carry}
	if next == Drift && asked > after {
		timer.beyond = asked - after
	}
	// A requeue that takes the place of a wanted one is wanted too, unless it comes much sooner.
	wanted := r.earlier.displaced
	if r.earlier.event != "" && r.earlier.dropped == nil {
		wanted = r.earlier.due
	}
	if r.Unwanted() && next != "" && next != Drift && (wanted.IsZero() || wanted.Sub(timer.due) >= soonEnough) {
		timer.dropped, timer.displaced = r.dropped(), wanted
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if effect.Conflict && !effect.Worked && next == Retry && !r.pending.pathless {
		timer.conflicted = r.pending.places
	} else if j.Weighing() {
		j.evidence.weigh(r, effect, next, after)
	}
	if next != "" {
		j.clocks.Set(r.request, timer)
	}
	if r.Unwanted() {
		j.history.unwanted++
	}
	if recorded {
		j.history.record(r, outcome)
	}
}
