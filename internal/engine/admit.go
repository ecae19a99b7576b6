package engine

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/harness"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/metrics"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// admitting returns the queue as a source should see it: paced and accounted for, unless r is nil.
func (r *Controller) admitting(ctx context.Context, q enqueue.Queue, why *journal.Cause) enqueue.Queue {
	if r == nil {
		return q
	}
	return enqueue.Intercept(q, func(opts priorityqueue.AddOpts, request reconcile.Request) {
		// A look-up may be retried after the event's context has ended.
		if r.pacer.AllowAnnotations && r.pacer.Holds(context.WithoutCancel(ctx), request) {
			return
		}
		if !opts.RateLimited && !harness.Auditing(ctx) { // After would shorten a backoff.
			after, hot := r.pacer.Delay(request)
			if opts.After = max(opts.After, after); hot {
				r.warnOfHotLoop(request, why)
			}
		}
		r.journal.Note(request, why)
		enqueue.Add(q, opts, request)
	})
}

func (r *Controller) warnOfHotLoop(request reconcile.Request, why *journal.Cause) {
	metrics.Damped.WithLabelValues(r.name).Inc()
	details := []any{"request", request.NamespacedName, "minInterval", r.pacer.MinInterval.String(), "watch", why.Watch}
	if why.Before != nil {
		paths, _ := compare.Substance.Diff(why.Before, why.After, maxWarnedPaths)
		parsed, _ := compare.Substance.DiffPaths(why.Before, why.After, maxWarnedPaths)
		details = append(details, "object", why.Object, "paths", paths,
			"fieldManagers", object.Managers(parsed, why.Before, why.After))
	}
	r.log.Info("Warning: a request keeps waking, and now runs once in each minInterval. No event is lost. "+
		"Look for two writers that undo each other, or a write that differs each time", details...)
}
