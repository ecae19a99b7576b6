package engine

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// account is the entries of one request.
type account struct {
	entries  map[objectID]*entry
	deadline time.Time // when its RequeueAfter falls due
	waiting  bool      // the gate has been told to hold it
}

// awaited yields the writes that the request waits for.
func (a *account) awaited(yield func(*entry, *write) bool) {
	for _, e := range a.entries {
		for _, w := range e.writes {
			if w.awaited && e.id.watch.delivering() && !yield(e, w) {
				return
			}
		}
	}
}

func (a *account) awaits() bool {
	for range a.awaited {
		return true
	}
	return false
}

// waitUntil returns when to ask again, or zero if the request may run. Stalled is the watch for which its wait has
// just timed out, if any. Nothing waits on that informer any more.
func (l *ledger) waitUntil(request reconcile.Request) (until time.Time, stalled *Watch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.requests.Get(request)
	if a == nil {
		return until, nil
	}
	now := time.Now()
	for e, w := range a.awaited {
		// A write whose time ran out while nobody waited says nothing of how the informer is doing now.
		if w.awaited = now.Sub(w.replied) < maxWait; !w.awaited && a.waiting {
			e.id.watch.informer.Stalled.Store(true)
			stalled = e.id.watch
		}
	}
	for _, w := range a.awaited {
		if end := w.replied.Add(maxWait); until.IsZero() || end.Before(until) {
			until = end
		}
	}
	if !until.IsZero() && !a.deadline.IsZero() && a.deadline.Before(until) {
		if until = a.deadline; !until.After(now) {
			until = time.Time{}
		}
	}
	a.waiting = !until.IsZero()
	return until, stalled
}

// beginRun marks the request's unseen writes as stale, and returns the number of events so far.
func (l *ledger) beginRun(request reconcile.Request) (events uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.flights {
		f.stale = f.stale || f.request == request
	}
	if a := l.requests.Get(request); a != nil {
		a.waiting, a.deadline = false, time.Time{}
		for _, e := range a.entries {
			for _, w := range e.writes {
				w.stale = true
			}
		}
	}
	return l.events
}

// endRun returns the objects whose conflicts must wake the request now. Retried says that an error brings it back
// anyway, and deadline is zero unless it asked for a RequeueAfter.
func (l *ledger) endRun(request reconcile.Request, retried bool, deadline time.Time) (superseded []objectID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.flights {
		f.runEnded = f.runEnded || f.request == request
	}
	a := l.requests.Get(request)
	if a == nil {
		return nil
	}
	a.deadline = deadline
	for _, e := range a.entries {
		l.remove(e, func(w *write) bool {
			if w.outcome != conflicted || w.runEnded {
				return false
			}
			if w.runEnded = true; w.superseded && !retried {
				superseded = append(superseded, e.id)
			}
			return w.superseded || retried
		})
	}
	return superseded
}
