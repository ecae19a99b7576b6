package engine

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/metrics"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
	"github.com/quietwatch/quietwatch/internal/pace"
)

// maxWarnedPaths keeps a warning to one readable line.
const maxWarnedPaths = 10

// putGateBefore changes the options so that the gate wraps the queue that they would create. controller-runtime does
// not expose its default queue, so this creates that queue in the same way.
func putGateBefore(options *controller.Options, g *gate) {
	newQueue, log, prioritized := options.NewQueue, options.Logger, ptr.Deref(options.UsePriorityQueue, true)
	options.NewQueue = func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) enqueue.Queue {
		switch {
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

// admission tells the gate whether and why it must hold a request that is due.
func (c *Controller) admission(request reconcile.Request) (reason, time.Time) {
	if pace.Paused(c.annotated(request)) {
		return paused, time.Time{}
	}
	until, stalled := c.ledger.waitUntil(request)
	if stalled != nil {
		c.log.Info("A watch did not deliver the controller's own write in time. Reconciles may read a stale cache "+
			"until it delivers again", "watch", stalled.Name, "request", request.NamespacedName, "waited", maxWait.String())
		c.gate.releaseAll(ownWrites)
	}
	if until.IsZero() {
		return ready, until
	}
	return ownWrites, until
}

// annotated returns the request's For object, if it exists and the policy allows annotations.
func (c *Controller) annotated(request reconcile.Request) client.Object {
	if !c.pacer.AllowAnnotations || c.primary == nil {
		return nil
	}
	return c.primary.get(request.NamespacedName)
}

// eventQueue is the queue as a source or a handler sees it. It notes the cause of each add, and paces it.
type eventQueue struct {
	*gate
	controller    *Controller
	cause         journal.Cause
	before, after client.Object // of an update
	update        *postponable  // nil unless Adaptive may postpone the event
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
		q.add(request, opts, ordinary)
	}
}

// urgency is what the ledger knows about an event, for one request.
type urgency int

const (
	ordinary urgency = iota
	ownWrite         // it is the request's own
	urgent           // it must not be postponed
)

func (q *eventQueue) add(request reconcile.Request, opts priorityqueue.AddOpts, u urgency) {
	var delay time.Duration
	if !opts.RateLimited && !q.hooks.Unpaced() {
		var hot bool
		if delay, hot = q.controller.pacer.Delay(request); hot {
			q.warnOfHotLoop(request)
		}
	}
	if q.update != nil && u != urgent && isImmediate(opts) && q.postponeRepeat(request, opts, u, delay) {
		return
	}
	cause := q.cause
	cause.Own = u == ownWrite || q.showsOthersFailure(request)
	q.controller.journal.Note(request, &cause)
	q.addEvent(request, opts, delay)
}

func isImmediate(opts priorityqueue.AddOpts) bool { return opts.After <= 0 && !opts.RateLimited }

func (q *eventQueue) warnOfHotLoop(request reconcile.Request) {
	c := q.controller
	metrics.Damped.WithLabelValues(c.name).Inc()
	details := []any{
		"request", request.NamespacedName, "minInterval", c.pacer.MinInterval.String(), "watch", q.cause.Watch,
	}
	if q.before != nil {
		paths, _ := compare.Substance.DiffPaths(q.before, q.after, maxWarnedPaths)
		details = append(details, "object", q.cause.Object, "paths", fieldpath.Strings(paths),
			"fieldManagers", object.Managers(paths, q.before, q.after))
	}
	c.log.Info("Warning: a request keeps waking, so it is now reconciled only once per minInterval. No event is lost. "+
		"Look for two writers that undo each other's changes, or a write that is different each time", details...)
}
