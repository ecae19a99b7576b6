package builder

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compare"
	"github.com/quietwatch/quietwatch/internal/echo"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
)

// ownWrites says which echoes of a request's own writes a watch drops.
type ownWrites int

const (
	hearOwnWrites ownWrites = iota
	ignoreOwnStatus
	ignoreOwnWrites
)

// IgnoreOwnWrites drops the echo of a write for the request that made it, so that creating or updating a child
// costs one reconcile and not two. It also governs tracked reads of the kind, and needs [Instrument].
//
// An event is dropped only if that write is known to be all that it shows. On For, only status writes are. Of
// lifecycle events, only the echo of a create is. The reconciler must finish its work with the write's reply: it
// will not be called again to look at it.
func IgnoreOwnWrites() Option {
	return option(func(s *settings) { s.ignoreOwnWrites = true })
}

// ownWritesOf returns what the controller's watches of a kind say.
func (r *runner) ownWritesOf(kind schema.GroupKind) (most ownWrites) {
	for _, w := range r.started() {
		if w.kind.GroupKind() == kind {
			if w.ownWrites == ignoreOwnStatus {
				return ignoreOwnStatus
			}
			most = max(most, w.ownWrites)
		}
	}
	return most
}

// droppable takes a nil before for a create.
func (o ownWrites) droppable(before, after client.Object) bool {
	switch {
	case o == hearOwnWrites || before == nil:
		return o == ignoreOwnWrites
	case object.IsLifecycle(before, after) || object.FinalizersDiffer(before, after):
		return false
	}
	return o == ignoreOwnWrites || !object.IsMetadata(after) && !compare.Desired.Differs(before, after)
}

// admitting returns the queue for an event's handler. It leaves out the request whose write the event merely
// echoes, which suspects may be.
func (w *watch) admitting(
	ctx context.Context, q enqueue.Queue, why *journal.Occasion, obj client.Object, suspects echo.Suspects,
) enqueue.Queue {
	r := w.runner.Load()
	admitted := r.admitting(ctx, q, why)
	if len(suspects) == 0 || why.Event == journal.Delete || why.Event == journal.Resync ||
		!w.ownWrites.droppable(why.Before, obj) {
		return admitted
	}
	return enqueue.Intercept(admitted, func(opts priorityqueue.AddOpts, request reconcile.Request) {
		own := suspects.Of(request)
		own.Then(ctx, func() {
			if !own.Explain(why.Before, obj, object.IsMetadata(obj) || w.transformed) {
				enqueue.Add(admitted, opts, request)
			} else if unwanted := *why; r.observeOnly {
				unwanted.Unwanted = true
				enqueue.Add(r.admitting(ctx, q, &unwanted), opts, request)
			}
		})
	})
}
