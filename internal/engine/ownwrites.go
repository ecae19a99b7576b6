package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// OwnWrites says which echoes of a request's own writes a watch drops.
type OwnWrites int

// The choices of OwnWrites.
const (
	HearOwnWrites OwnWrites = iota
	IgnoreOwnStatus
	IgnoreOwnWrites
)

// ownWritesOf returns what the controller's watches of a kind say.
func (r *Controller) ownWritesOf(kind schema.GroupKind) (most OwnWrites) {
	for _, w := range r.started() {
		if w.Kind.GroupKind() == kind {
			if w.OwnWrites == IgnoreOwnStatus {
				return IgnoreOwnStatus
			}
			most = max(most, w.OwnWrites)
		}
	}
	return most
}

// droppable takes a nil before for a create.
func (o OwnWrites) droppable(before, after client.Object) bool {
	switch {
	case o == HearOwnWrites || before == nil:
		return o == IgnoreOwnWrites
	case object.IsLifecycle(before, after) || object.FinalizersDiffer(before, after):
		return false
	}
	return o == IgnoreOwnWrites || !object.IsMetadata(after) && !compare.Desired.Differs(before, after)
}

// admitting returns the queue for an event's handler. It leaves out the request whose write the event merely
// echoes, which pending may be.
func (w *Watch) admitting(
	ctx context.Context, q enqueue.Queue, why *journal.Cause, obj client.Object, pending pendingWrites,
) enqueue.Queue {
	r := w.controller.Load()
	admitted := r.admitting(ctx, q, why)
	if len(pending) == 0 || why.Event == journal.Delete || why.Event == journal.Resync ||
		!w.OwnWrites.droppable(why.Before, obj) {
		return admitted
	}
	return enqueue.Intercept(admitted, func(opts priorityqueue.AddOpts, request reconcile.Request) {
		own := pending.Of(request)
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
