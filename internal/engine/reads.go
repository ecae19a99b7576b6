package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/tracking"
	"github.com/quietwatch/quietwatch/predicates"
)

func (c *Controller) newReadsSource() source.Source {
	return readsSource{func(ctx context.Context, q enqueue.Queue) error {
		c.tracker.Log = c.log
		c.tracker.Watch = func(kind *tracking.Kind) func(context.Context) error {
			w, _ := NewWatch(c.cluster, "WatchesReads", kind.Object, false) // The tracker knows the kind.
			// A Select may ask for noise, so every event goes to the tracker, and the default rule with it.
			w.Handler = dependents(w, kind, &Rule{Change: predicates.AnythingChanged(), transformed: w.transformed})
			w.Rule.transformed, w.Optional, w.tracked = false, true, true
			w.arrived = func(_ context.Context, q enqueue.Queue) { addAll(q, kind.Dependents()) }
			w.OwnWrites = c.ownWritesOf(w.Kind.GroupKind())
			w.joins(c)
			kind.Requeue = q.AddAfter
			_ = w.Start(ctx, q) // It fails only if started twice, or without Instrument.
			return w.WaitForSync
		}
		return nil
	}}
}

// dependents stands in for the watch's rule, so it counts the watch's events.
func dependents(w *Watch, kind *tracking.Kind, changes *Rule) handler.EventHandler {
	always := func() bool { return true }
	wake := func(q enqueue.Queue, before, after client.Object, changed func() bool) {
		requests := kind.Concerned(before, after, changed)
		w.account.Count(len(requests) > 0)
		addAll(q, requests)
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q enqueue.Queue) { wake(q, nil, e.Object, always) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q enqueue.Queue) { wake(q, e.Object, nil, always) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q enqueue.Queue) {
			wake(q, e.ObjectOld, e.ObjectNew, func() bool { return changes.judge(ctx, e) != dropped })
		},
	}
}

func addAll(q enqueue.Queue, requests sets.Set[reconcile.Request]) {
	for request := range requests {
		q.Add(request)
	}
}

// readsSource starts a watch for each kind when it is first read.
type readsSource struct{ source.Func }

func (readsSource) String() string { return "WatchesReads" }
