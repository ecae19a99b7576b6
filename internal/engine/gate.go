package engine

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/harness"
)

// reason is why a request may not be reconciled yet.
type reason int

const (
	ready     reason = iota
	delayed          // its events are debounced or damped; a requeue or a retry is not held
	postponed        // its events repeat; a requeue, a retry or any other event is not held
	ownWrites        // the cache does not hold its earlier writes
	paused
)

func (r reason) String() string {
	return [...]string{"nothing", "a delayed event", "a repeat", "the events of its own writes", "the end of a pause"}[r]
}

// due reports whether a request that is parked for this reason has come out of the queue.
func (r reason) due() bool { return r == ownWrites || r == paused }

// admission reports whether a request that is due may be reconciled now. If not, it is called again when the request is
// released, or at the returned time if that is not zero.
type admission func(reconcile.Request) (reason, time.Time)

// gate decides when a request may be reconciled. It wraps the controller's queue, and parks the requests that must
// wait, which means that it keeps them outside the queue. A parked request uses no worker, and keeps its backoff.
type gate struct {
	enqueue.Queue
	prioritized priorityqueue.PriorityQueue[reconcile.Request] // the same queue, or nil

	controller string
	admission  admission
	hooks      harness.Hooks

	mu      sync.Mutex
	parked  compact.Map[reconcile.Request, *parked]
	stopped bool
}

type parked struct {
	reason   reason
	priority int
	until    time.Time
	timer    *time.Timer // nil during a pause
	idle     func()      // tells the harness that the wait is over
}

func newGate(controller string, admission admission) *gate {
	return &gate{controller: controller, admission: admission, hooks: harness.None{}}
}

func (g *gate) wrap(q enqueue.Queue) {
	g.Queue = q
	g.prioritized, _ = q.(priorityqueue.PriorityQueue[reconcile.Request])
}

// Observe implements harness.Gate.
func (g *gate) Observe(hooks harness.Hooks, wrap func(harness.Queue) harness.Queue) {
	g.hooks = hooks
	g.wrap(wrap(g.Queue))
}

// AddWithOpts adds straight to the queue. The controller calls it for requeues and retries.
func (g *gate) AddWithOpts(opts priorityqueue.AddOpts, requests ...reconcile.Request) {
	if g.prioritized != nil {
		g.prioritized.AddWithOpts(opts, requests...)
		return
	}
	for _, request := range requests {
		switch {
		case opts.RateLimited:
			g.AddRateLimited(request)
		case opts.After > 0:
			g.AddAfter(request, opts.After)
		default:
			g.Add(request)
		}
	}
}

// addEvent adds a request for an event, no sooner than after the delay.
func (g *gate) addEvent(request reconcile.Request, opts priorityqueue.AddOpts, delay time.Duration) {
	switch priority := ptr.Deref(opts.Priority, 0); {
	case opts.RateLimited: // A delay would shorten its backoff.
		g.AddWithOpts(opts, request)
	case opts.After > 0:
		opts.After = max(opts.After, delay)
		g.AddWithOpts(opts, request)
	case delay > 0:
		g.park(request, delayed, priority, time.Now().Add(delay))
	case !g.merge(request, priority):
		g.AddWithOpts(opts, request)
	}
}

// merge merges an event into a request that is due and parked. It reports whether there is such a request.
func (g *gate) merge(request reconcile.Request, priority int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.parked.Get(request)
	if p == nil || !p.reason.due() {
		return false
	}
	p.priority = max(p.priority, priority)
	return true
}

func (g *gate) Get() (reconcile.Request, bool) {
	request, _, shutDown := g.GetWithPriority()
	return request, shutDown
}

// GetWithPriority returns the next request that may be reconciled, and parks those that must wait.
func (g *gate) GetWithPriority() (request reconcile.Request, priority int, shutDown bool) {
	for {
		if g.prioritized != nil {
			request, priority, shutDown = g.prioritized.GetWithPriority()
		} else {
			request, shutDown = g.Queue.Get()
		}
		if shutDown {
			return request, priority, true
		}
		why, until := g.admission(request)
		if why == ready {
			if p := g.take(request, func(*parked) bool { return true }); p != nil { // This reconcile covers its events.
				priority = max(priority, p.priority)
				p.idle()
			}
			return request, priority, false
		}
		g.park(request, why, priority, until)
		if now, _ := g.admission(request); now != why { // The release may have come before the request was parked.
			g.release(request, why)
		}
		g.Done(request)
	}
}

func (g *gate) park(request reconcile.Request, why reason, priority int, until time.Time) {
	p := &parked{reason: why, priority: priority, until: until, idle: func() {}}
	if why == delayed || why == ownWrites {
		p.idle = g.hooks.Busy(fmt.Sprintf("controller %q has parked %s for %s", g.controller, request, why))
	}
	if unused := g.store(request, p); unused != nil {
		unused.idle()
	}
}

// store parks p, or merges it into what is parked already. It returns the one of the two that is not kept.
func (g *gate) store(request reconcile.Request, p *parked) (unused *parked) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped {
		return p
	}
	earlier := g.parked.Get(request)
	if earlier != nil {
		p.priority = max(p.priority, earlier.priority)
		if earlier.outranks(p) {
			earlier.priority = p.priority
			return p
		}
		earlier.stopTimer()
	}
	if g.parked.Set(request, p); !p.until.IsZero() {
		p.timer = time.AfterFunc(time.Until(p.until), func() {
			g.releaseIf(request, func(other *parked) bool { return other == p })
		})
	}
	return earlier
}

// outranks reports whether the request stays parked as p, and not as next. A pacing delay replaces a postponement.
func (p *parked) outranks(next *parked) bool {
	switch {
	case next.reason.due():
		return false
	case p.reason == next.reason:
		return !next.until.Before(p.until)
	}
	return p.reason != postponed
}

// postpone parks a request for an event that repeats.
func (g *gate) postpone(request reconcile.Request, priority int, delay time.Duration) {
	if g.park(request, postponed, priority, time.Now().Add(delay)); g.hooks.Stepping() {
		g.release(request, postponed)
	}
}

// ReleasePostponed implements harness.Gate.
func (g *gate) ReleasePostponed() { g.releaseAll(postponed) }

// release adds the request to the queue again, if it is parked for this reason.
func (g *gate) release(request reconcile.Request, why reason) {
	g.releaseIf(request, func(p *parked) bool { return p.reason == why })
}

// releaseAll releases every request that is parked for this reason.
func (g *gate) releaseAll(why reason) {
	g.releaseSome(why, func(reconcile.Request) bool { return true })
}

func (g *gate) releaseSome(why reason, test func(reconcile.Request) bool) {
	g.mu.Lock()
	requests := slices.Collect(maps.Keys(g.parked.All()))
	g.mu.Unlock()
	for _, request := range requests {
		if test(request) {
			g.release(request, why)
		}
	}
}

func (g *gate) releaseIf(request reconcile.Request, test func(*parked) bool) {
	if p := g.take(request, test); p != nil {
		g.AddWithOpts(priorityqueue.AddOpts{Priority: ptr.To(p.priority)}, request)
		p.idle()
	}
}

// take removes a parked request that passes the test. The caller must call its idle.
func (g *gate) take(request reconcile.Request, test func(*parked) bool) *parked {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.parked.Get(request)
	if p == nil || !test(p) {
		return nil
	}
	g.parked.Delete(request)
	p.stopTimer()
	return p
}

func (p *parked) stopTimer() {
	if p.timer != nil {
		p.timer.Stop()
	}
}

func (g *gate) ShutDown() {
	g.stop()
	g.Queue.ShutDown()
}

func (g *gate) ShutDownWithDrain() {
	g.stop()
	g.Queue.ShutDownWithDrain()
}

func (g *gate) stop() {
	g.mu.Lock()
	dropped := g.parked
	g.parked, g.stopped = compact.Map[reconcile.Request, *parked]{}, true
	g.mu.Unlock()
	for _, p := range dropped.All() {
		p.stopTimer()
		p.idle()
	}
}
