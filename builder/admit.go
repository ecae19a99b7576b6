package builder

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compare"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/fieldpath"
	"github.com/quietwatch/quietwatch/internal/object"
)

// occasion is what made a source add to the queue. Its objects are set only for an update.
type occasion struct {
	watch         string
	before, after client.Object
}

// admitting returns the queue as a source should see it: paced, for the controller that r runs. R may be nil.
func (r *runner) admitting(ctx context.Context, q enqueue.Queue, why occasion) enqueue.Queue {
	if r == nil {
		return q
	}
	return enqueue.Intercept(q, func(opts priorityqueue.AddOpts, request reconcile.Request) {
		// A look-up may be retried after the event's context has ended.
		if r.pacer.AllowAnnotations && r.pacer.Holds(context.WithoutCancel(ctx), request) {
			return
		}
		if !opts.RateLimited { // For such an add, After would shorten the backoff.
			after, hot := r.pacer.Delay(request)
			if opts.After = max(opts.After, after); hot {
				r.warnOfHotLoop(request, why)
			}
		}
		enqueue.Add(q, opts, request)
	})
}

func (r *runner) warnOfHotLoop(request reconcile.Request, why occasion) {
	details := []any{"request", request.NamespacedName, "minInterval", r.pacer.MinInterval.String(), "watch", why.watch}
	if why.before != nil && why.after != nil {
		paths, _ := compare.Substance.Diff(why.before, why.after, maxWarnedPaths)
		parsed, _ := fieldpath.ParseAll(paths)
		details = append(details, "object", client.ObjectKeyFromObject(why.after), "paths", paths,
			"fieldManagers", object.Managers(parsed, why.before, why.after))
	}
	r.log.Info("Warning: a request keeps waking, and now runs once in each minInterval. No event is lost. "+
		"Look for two writers that undo each other, or a write that differs each time", details...)
}
