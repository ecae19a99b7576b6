package engine

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

// putGateBefore changes the options so that the gate wraps the queue that they would create. controller-runtime does
// not expose its default queue, so this creates that queue in the same way.
func putGateBefore(options *controller.Options, g *gate) {
	newQueue, log, prioritized := options.NewQueue, options.Logger, ptr.Deref(options.UsePriorityQueue, true)
	options.NewQueue = func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) enqueue.Queue {
		switch limiter = (watchedLimiter{limiter, &g.starving}); {
		case newQueue != nil:
			g.wrap(newQueue(name, limiter))
		case prioritized:
			g.wrap(priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) {
				o.Log, o.RateLimiter = log.WithValues("controller", name), limiter
			}))
		default:
			config := workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{Name: name}
			g.wrap(workqueue.NewTypedRateLimitingQueueWithConfig(limiter, config))
		}
		return g
	}
}

// eventQueue is the queue as a source or a handler sees it. It notes the cause of each add, and delays it if need be.
type eventQueue struct {
	*gate
	controller *Controller
	cause      journal.Cause
	update     update
}

func (c *Controller) queueFor(cause journal.Cause) *eventQueue {
	return &eventQueue{gate: c.gate, controller: c, cause: cause}
}

func (q *eventQueue) Add(request reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, request) }

func (q *eventQueue) AddAfter(request reconcile.Request, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, request)
}

func (q *eventQueue) AddRateLimited(request reconcile.Request) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, request)
}

func (q *eventQueue) AddWithOpts(opts priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, request := range requests {
		q.add(request, opts, origin{})
	}
}

// origin is what the ledger knows about an event, for one request.
type origin struct {
	writer postpone.Writer
	alone  bool // the event shows nothing but the request's own write
	urgent bool // it must not be postponed
}

func (q *eventQueue) add(request reconcile.Request, opts priorityqueue.AddOpts, o origin) {
	c, cause, u := q.controller, q.cause, &q.update
	var d postpone.Decision
	if u.before != nil {
		o.urgent = o.urgent || !isImmediate(opts)
		d = u.decide(request, o)
		cause.Diff, cause.Weighed = u.diff, u.facts != nil
	}
	switch d.Verdict {
	case postpone.Drop:
		return
	case postpone.AskAgain:
		q.addAfterRun(request, opts, o)
		return
	}
	var delay time.Duration
	if !opts.RateLimited && !q.hooks.Unpaced() {
		var hot bool
		if delay, hot = c.pacer.Delay(request); hot {
			q.reportDamping(request)
		}
	}
	cause.Own = q.isOwn(request, o.writer)
	// Upstream's builder would not have made it wait. That does harm only if its object becomes excluded meanwhile.
	if d.Wait > 0 || delay > 0 {
		cause.Unasked = cause.Unasked || !q.findsExcluded(request)
	}
	if d.Wait <= delay {
		c.journal.Note(request, &cause, u.listed)
		q.addEvent(request, opts, delay)
		return
	}
	cause.Postponed = true
	u.counted.Do(func() { c.journal.Postponed(cause.Watch, u.facts.Changes) })
	c.journal.Note(request, &cause, u.listed)
	why := repeating
	if d.Verdict == postpone.Loop {
		why = looping
	}
	q.postpone(request, why, ptr.Deref(opts.Priority, 0), d.Wait, o.writer >= postpone.Claimed)
}

// findsExcluded reports whether the request's object is excluded at the time of the event.
func (q *eventQueue) findsExcluded(request reconcile.Request) bool {
	if u := &q.update; u.watch != nil && u.watch.Rule.Primary { // The cache may be ahead of this event.
		return u.watch.Rule.excludes(u.after)
	}
	return q.controller.excludes(request)
}

func (q *eventQueue) addAfterRun(request reconcile.Request, opts priorityqueue.AddOpts, o origin) {
	q.controller.running.afterEnd(request, func() { q.add(request, opts, o) })
}

func isImmediate(opts priorityqueue.AddOpts) bool { return opts.After <= 0 && !opts.RateLimited }
