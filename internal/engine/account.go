package engine

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// account holds the ledger entries of one request.
type account struct {
	entries  map[objectID]*entry
	deadline time.Time // when its RequeueAfter falls due
	waiting  bool      // the gate is holding the request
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

// waitUntil returns when to ask again, or zero if the request may be reconciled now. If the wait has just timed out,
// stalled is the watch that did not deliver. No request waits for that informer until it delivers again.
func (l *ledger) waitUntil(request reconcile.Request) (until time.Time, stalled *Watch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.requests.Get(request)
	if a == nil {
		return until, nil
	}
	now := time.Now()
	for e, w := range a.awaited {
		// If a write timed out while no request was waiting, that does not show that the informer is stalled now.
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

// beginRun marks the request's writes whose events have not arrived as stale. It returns the number of events so far.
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

// endRun returns the objects whose conflicts must wake the request now. Retried is true if an error requeues the
// request anyway. The deadline is zero unless the reconcile returned a RequeueAfter.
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
