package engine

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/postpone"
)

// handlerGrace is how long a request waits for its own watch to handle an event that the cache has stored already. It
// only saves the second reconcile that the event would cause.
const handlerGrace = time.Second

// requestEntries holds the ledger entries of one request.
type requestEntries struct {
	entries   map[objectID]*entry
	graceEnds time.Time // set while the gate is holding the request for its handlers
}

// handling reports whether the cache shows one of the request's writes whose event is still to be handled.
func (a *requestEntries) handling() bool {
	for _, e := range a.entries {
		for _, p := range e.writes {
			if p.awaited && p.shownIn(e.id.watch.peek(e.id.key)) {
				return true
			}
		}
	}
	return false
}

// grace returns until when a request that is due waits for its handlers, or zero if it need not.
func (l *ledger) grace(request reconcile.Request) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.requests.Get(request)
	if a == nil || !a.handling() {
		return time.Time{}
	}
	if a.graceEnds.IsZero() {
		a.graceEnds = time.Now().Add(handlerGrace)
	} else if !time.Now().Before(a.graceEnds) {
		return time.Time{}
	}
	return a.graceEnds
}

// beginRun marks the request's writes that the cache lacks as stale. It returns the number of events so far.
func (l *ledger) beginRun(request reconcile.Request) (events uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.flights {
		f.stale = f.stale || f.request == request && f.writer != postpone.Manager
	}
	if a := l.requests.Get(request); a != nil {
		a.graceEnds = time.Time{}
		for _, e := range a.entries {
			cached := e.id.watch.peek(e.id.key)
			for _, p := range e.writes {
				// A goroutine that keeps writing would otherwise keep its request awake.
				p.stale, p.awaited = p.stale || p.writer != postpone.Manager && !p.shownIn(cached), false
			}
		}
	}
	return l.events
}

// endRun returns the objects whose conflicts must wake the request now. Retried is true if an error requeues the
// request anyway.
func (l *ledger) endRun(request reconcile.Request, retried bool) (superseded []objectID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.flights {
		f.runEnded = f.runEnded || f.request == request
	}
	a := l.requests.Get(request)
	if a == nil {
		return nil
	}
	for _, e := range a.entries {
		l.remove(e, func(p *pending) bool {
			if p.outcome != conflicted || p.runEnded {
				return false
			}
			if p.runEnded = true; p.superseded && !retried {
				superseded = append(superseded, e.id)
			}
			return p.superseded || retried
		})
	}
	return superseded
}
