package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/harness"
)

// parked is a request that the gate keeps outside the queue.
type parked struct {
	request      reconcile.Request
	reason       reason
	index        int32 // in the alarm, unless until is zero
	priority     int
	since, until time.Time
	idle         func() // tells the harness that the wait is over; may be nil
}

// park keeps the request outside the queue, or merges it into what is parked already.
func (g *gate) park(request reconcile.Request, why reason, priority int, until time.Time) {
	p := &parked{request: request, reason: why, priority: priority, since: time.Now(), until: until}
	if text := reasons[why].text; text != "" {
		p.idle = g.hooks.Busy(fmt.Sprintf("controller %q has parked %s for %s", g.controller, request, text))
	}
	switch unused := g.store(request, p); {
	case unused == nil:
	case unused != p && unused.reason != why:
		g.finish(unused)
	case unused.idle != nil:
		unused.idle()
	}
}

// store returns the one of p and the earlier parked request that is not kept, or nil.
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
		if earlier.reason == p.reason {
			p.since = earlier.since
		}
	}
	g.counts[p.reason].Add(1)
	if g.parked.Set(request, p); earlier != nil {
		g.unlist(earlier)
	}
	if !p.until.IsZero() {
		g.alarm.add(p, g.releaseDue)
	}
	return earlier
}

func (g *gate) releaseDue() {
	for {
		g.mu.Lock()
		p := g.alarm.next()
		g.mu.Unlock()
		if p == nil {
			return
		}
		g.releaseIf(p.request, func(other *parked) bool { return other == p })
	}
}

func (g *gate) parksAny(why reason) bool { return g.counts[why].Load() > 0 }

// postpone parks a request for an update that can wait. Own is true if the update is known to be the request's write.
func (g *gate) postpone(request reconcile.Request, why reason, priority int, delay time.Duration, own bool) {
	// A step of a test would never end if it released a loop, so the harness treats that like a requeue.
	if requeuer, tested := g.Queue.(harness.Requeuer); tested && why == looping && own {
		requeuer.Requeue(request, delay, priority)
	} else if g.park(request, why, priority, time.Now().Add(delay)); g.hooks.Stepping() {
		g.release(request, why)
	}
}

// releasePostponed adds the request to the queue again, if it is parked for updates that could wait.
func (g *gate) releasePostponed(request reconcile.Request) {
	g.releaseIf(request, func(p *parked) bool { return p.reason == repeating || p.reason == looping })
}

// discard forgets a parked request.
func (g *gate) discard(request reconcile.Request) {
	if p := g.take(request, func(*parked) bool { return true }); p != nil {
		g.finish(p)
	}
}

// ReleasePostponed implements harness.Gate.
func (g *gate) ReleasePostponed() {
	g.releaseAll(repeating)
	g.releaseAll(looping)
}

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
		g.finish(p)
	}
}

// take removes a parked request that passes the test. The caller must call finish.
func (g *gate) take(request reconcile.Request, test func(*parked) bool) *parked {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.parked.Get(request)
	if p == nil || !test(p) {
		return nil
	}
	g.parked.Delete(request)
	g.unlist(p)
	return p
}

func (g *gate) unlist(p *parked) {
	if g.counts[p.reason].Add(-1); !p.until.IsZero() {
		g.alarm.remove(p)
	}
}

// finish ends a wait, after the request has been passed on.
func (g *gate) finish(p *parked) {
	if g.delays[p.reason].Observe(time.Since(p.since).Seconds()); p.idle != nil {
		p.idle()
	}
}

func (g *gate) stop() {
	g.mu.Lock()
	dropped := g.parked
	g.parked, g.stopped = compact.Map[reconcile.Request, *parked]{}, true
	for _, p := range dropped.All() {
		g.unlist(p)
	}
	g.mu.Unlock()
	for _, p := range dropped.All() {
		g.finish(p)
	}
}
