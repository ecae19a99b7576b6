package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/harness"
	"github.com/quietwatch/quietwatch/internal/metrics"
)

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
	starving   starving
	delays     [len(reasons)]prometheus.Observer

	mu      sync.Mutex
	parked  compact.Map[reconcile.Request, *parked]
	alarm   alarm
	counts  [len(reasons)]atomic.Int32 // of the parked requests; read without the lock
	stopped bool
}

func newGate(controller string, admission admission) *gate {
	g := &gate{controller: controller, admission: admission, hooks: harness.None{}}
	for why := ready + 1; int(why) < len(reasons); why++ {
		g.delays[why] = metrics.Delays.WithLabelValues(controller, reasons[why].label)
	}
	return g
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
		for _, request := range requests {
			g.starving.add(request, opts)
		}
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
		g.park(request, paced, priority, time.Now().Add(delay))
	case !g.merge(request, priority):
		g.AddWithOpts(opts, request)
	}
}

// merge merges an event into a request that is due and parked. It reports whether there is such a request.
func (g *gate) merge(request reconcile.Request, priority int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.parked.Get(request)
	if p == nil || !reasons[p.reason].holdsAll {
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
		if request, priority, shutDown = g.next(); shutDown {
			return request, priority, true
		}
		why, until := g.admission(request)
		if why == ready {
			if p := g.take(request, func(*parked) bool { return true }); p != nil { // This reconcile covers its events.
				priority = max(priority, p.priority)
				g.finish(p)
			}
			return request, priority, false
		}
		g.park(request, why, priority, until)
		// The release may have come before the request was parked.
		if now, end := g.admission(request); now != why || !end.Equal(until) {
			g.release(request, why)
		}
		g.Done(request)
	}
}

// next takes a request from the queue.
func (g *gate) next() (request reconcile.Request, priority int, shutDown bool) {
	if g.prioritized == nil {
		request, shutDown = g.Queue.Get()
		return request, 0, shutDown
	}
	// A step of a test holds requeues back although they are due, and it empties the queue anyway.
	if oldest, starves := g.starving.next(); starves && !g.hooks.Stepping() {
		g.prioritized.AddWithOpts(priorityqueue.AddOpts{Priority: ptr.To(promoted)}, oldest)
	}
	request, priority, shutDown = g.prioritized.GetWithPriority()
	return request, g.starving.taken(request, priority), shutDown
}

func (g *gate) ShutDown() {
	g.stop()
	g.Queue.ShutDown()
}

func (g *gate) ShutDownWithDrain() {
	g.stop()
	g.Queue.ShutDownWithDrain()
}
