package settle

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/harness"
)

type (
	requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	rateLimiter  = workqueue.TypedRateLimiter[reconcile.Request]
)

// queue stands before a controller's own queue. It owns every timer and forwards only immediate adds, so it
// always knows what is left: the length of the inner queue misses a request that is being handed over.
type queue struct {
	requestQueue
	prioritized priorityqueue.PriorityQueue[reconcile.Request] // the same queue, or nil
	limiter     rateLimiter
	tracker     *Tracker
	controller  string
	gated       bool // by this module's builder
	standIn     bool // its reconciles are awaited, but are not the operator's

	started, shutDown bool
	pending           map[reconcile.Request]int // to its priority
	repeats           map[reconcile.Request]int // forwarded again to raise the priority, so may come out again
	running           map[reconcile.Request]*followUp
	retries           map[reconcile.Request]int
	timers            map[reconcile.Request]*timer
	last              map[reconcile.Request]Run // of every request that has run
}

// followUp is the add that a controller is about to make for a reconcile's result.
type followUp struct {
	after time.Duration
	retry bool
}

func newQueue(t *Tracker, controller string) *queue {
	return &queue{
		tracker:    t,
		controller: controller,
		pending:    map[reconcile.Request]int{},
		repeats:    map[reconcile.Request]int{},
		running:    map[reconcile.Request]*followUp{},
		retries:    map[reconcile.Request]int{},
		timers:     map[reconcile.Request]*timer{},
		last:       map[reconcile.Request]Run{},
	}
}

func (q *queue) Add(req reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, req) }

func (q *queue) AddAfter(req reconcile.Request, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, req)
}

func (q *queue) AddRateLimited(req reconcile.Request) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, req)
}

func (q *queue) AddWithOpts(opts priorityqueue.AddOpts, reqs ...reconcile.Request) {
	priority := ptr.Deref(opts.Priority, 0)
	for _, req := range reqs {
		after := opts.After
		if opts.RateLimited {
			if backoff := q.limiter.When(req); after == 0 || backoff < after {
				after = backoff
			}
		}
		q.change(func() func() {
			held := q.isHeld(req, opts)
			_, pending := q.pending[req]
			if (after <= 0 && !held) || (pending && q.prioritized != nil) {
				return q.enqueue(req, priority)
			}
			q.schedule(req, after, priority, !held)
			return nil
		})
	}
}

// Requeue implements harness.Requeuer.
func (q *queue) Requeue(req reconcile.Request, after time.Duration, priority int) {
	q.change(func() func() {
		if _, pending := q.pending[req]; !pending {
			q.schedule(req, after, priority, false)
		}
		return nil
	})
}

// change applies a change under the lock, then makes the call to the inner queue that it returned, if any.
func (q *queue) change(apply func() (forward func())) {
	var forward func()
	q.tracker.update(func() {
		if !q.shutDown {
			forward = apply()
		}
	})
	if forward != nil {
		forward()
	}
}

// isHeld tells a reconcile's own requeue, or a late retry, from an add that is awaited.
func (q *queue) isHeld(req reconcile.Request, opts priorityqueue.AddOpts) bool {
	next := q.running[req]
	if next == nil || *next != (followUp{after: opts.After, retry: opts.RateLimited}) {
		return false
	}
	q.running[req] = nil
	if !next.retry {
		return true
	}
	q.retries[req]++
	return q.retries[req] > harness.AwaitedRetries || q.tracker.unpaced() && !q.standIn
}

func (q *queue) enqueue(req reconcile.Request, priority int) (forward func()) {
	q.tracker.epoch++
	before, pending := q.pending[req]
	if q.prioritized == nil {
		if pending {
			return nil
		}
		q.pending[req] = 0
		return func() { q.requestQueue.Add(req) }
	}
	if waiting := q.cancelTimer(req); waiting != nil {
		priority = max(priority, waiting.priority)
	}
	if pending {
		if priority <= before {
			return nil
		}
		q.repeats[req]++
	}
	q.pending[req] = priority
	return func() { q.prioritized.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, req) }
}

func (q *queue) Get() (reconcile.Request, bool) {
	req, _, shutDown := q.GetWithPriority()
	return req, shutDown
}

func (q *queue) GetWithPriority() (req reconcile.Request, priority int, shutDown bool) {
	q.tracker.update(func() { q.started = true })
	for {
		if q.prioritized != nil {
			req, priority, shutDown = q.prioritized.GetWithPriority()
		} else {
			req, shutDown = q.requestQueue.Get()
		}
		if shutDown || q.take(req) {
			return req, priority, shutDown
		}
		q.requestQueue.Done(req)
	}
}

// take moves a request from pending to running, unless it is a repeat of one that has run.
func (q *queue) take(req reconcile.Request) (taken bool) {
	_ = q.tracker.await(context.Background(), func() string { // After a failure, nothing is held.
		if q.tracker.frozen && !q.shutDown {
			return "reconciles are held"
		}
		return ""
	})
	q.tracker.notify(func() {
		if _, pending := q.pending[req]; !pending && q.repeats[req] > 0 {
			q.repeats[req]--
			return
		}
		delete(q.pending, req)
		q.running[req], taken = nil, true
	})
	return taken
}

func (q *queue) Done(req reconcile.Request) {
	q.tracker.update(func() { delete(q.running, req) })
	q.requestQueue.Done(req)
}

func (q *queue) Forget(req reconcile.Request) {
	q.tracker.update(func() { delete(q.retries, req) })
	q.limiter.Forget(req)
	q.requestQueue.Forget(req)
}

func (q *queue) NumRequeues(req reconcile.Request) int { return q.limiter.NumRequeues(req) }

func (q *queue) busyReason() string {
	if !q.started {
		return fmt.Sprintf("controller %q has not started", q.controller)
	}
	for req := range q.running {
		return fmt.Sprintf("controller %q is reconciling %s", q.controller, req)
	}
	for req := range q.pending {
		return fmt.Sprintf("controller %q has %s queued", q.controller, req)
	}
	for req, waiting := range q.timers {
		if waiting.awaited && !q.tracker.advancing() {
			return fmt.Sprintf("controller %q has a delayed event or a retry for %s", q.controller, req)
		}
	}
	return ""
}
