package engine

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/runctx"
	"github.com/quietwatch/quietwatch/internal/tracking"
	"github.com/quietwatch/quietwatch/predicates"
)

// trackedWatch returns the watch that hears what is read by this route, or nil if there is none yet.
func (c *Controller) trackedWatch(route tracking.Route) *Watch {
	known, _ := c.tracked.Load(route.Informer)
	w, _ := known.(*Watch)
	return w
}

// startTracking starts the watch for a kind that is read for the first time. If it returns neither a watch nor an
// error, the client will refuse the read in its own words.
func (c *Controller) startTracking(ctx context.Context, route tracking.Route) (*Watch, error) {
	kind := c.tracker.NewKind(route)
	if kind == nil {
		return nil, nil
	}
	if !route.Live {
		if err := c.cache.Refuses(ctx, kind.Object); err != nil {
			return nil, err
		}
	}
	w := newWatch(c.cluster, "WatchesReads", kind.Object, route.Informer.Kind)
	// A Select may ask for noise, so the watch passes every event, and the handler applies the default rule.
	w.Handler = dependents(w, &Rule{Change: predicates.AnythingChanged(), transform: w.Rule.transform})
	w.tracked, w.Optional, w.OwnWrites = kind, true, c.ownWritesOf(w.Kind.GroupKind())
	w.controller.Store(c)
	var lifetime context.Context
	lifetime, w.stop = context.WithCancel(c.lifetime)
	if known, raced := c.tracked.LoadOrStore(route.Informer, w); raced {
		w.stop()
		return known.(*Watch), nil
	}
	return w, w.Start(lifetime, c.gate)
}

// stopTracking ends a watch whose kind has been retired. The next read of the kind starts another.
func (c *Controller) stopTracking(w *Watch) {
	c.tracked.CompareAndDelete(w.informerKey(), w)
	w.stop()
}

// informerRemoved wakes the requests that still depend on a removed informer, so that their next read starts another.
// That would undo the removal, so it leaves out the request that removed it, and those whose For object is gone.
func (c *Controller) informerRemoved(ctx context.Context, w *Watch) {
	w.tracked.Retire()
	c.stopTracking(w)
	requests := w.tracked.Dependents()
	if r, ok := runctx.From[*run](ctx); ok && r.controller == c {
		requests.Delete(r.request)
	}
	maps.DeleteFunc(requests, func(request reconcile.Request, _ sets.Empty) bool {
		return c.primary != nil && c.primary.peek(request.NamespacedName) == nil
	})
	addAll(c.queueFor(journal.Cause{Watch: w.account, Event: journal.Generic}), requests)
}

// dependents stands in for the watch's rule, so it counts the watch's events.
func dependents(w *Watch, changes *Rule) handler.EventHandler {
	always := func() bool { return true }
	wake := func(q enqueue.Queue, before, after client.Object, changed func() bool) {
		requests := w.tracked.Concerned(before, after, changed)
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
