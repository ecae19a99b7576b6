package engine

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/runctx"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// trackedWatch returns the watch that sees changes to what this route reads, or nil if there is none yet.
func (c *Controller) trackedWatch(route tracking.Route) *Watch {
	known, _ := c.tracked.Load(route.Informer)
	w, _ := known.(*Watch)
	return w
}

// startTracking starts the watch for a kind that is read for the first time. If it returns neither a watch nor an
// error, the client will reject the read with its own error.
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

// informerRemoved wakes the requests that still depend on a removed informer, so that their next read starts a new one.
// It skips the request that removed the informer, and requests whose For object is gone, because waking them would undo
// the removal.
func (c *Controller) informerRemoved(ctx context.Context, w *Watch) {
	requests := w.tracked.Retire()
	c.stopTracking(w)
	if r, ok := runctx.From[*run](ctx); ok && r.controller == c {
		requests.Delete(r.request)
	}
	maps.DeleteFunc(requests, func(request reconcile.Request, _ sets.Empty) bool {
		return c.primary != nil && c.primary.peek(request.NamespacedName) == nil
	})
	addAll(c.queueFor(journal.Cause{Watch: w.journal, Event: journal.Generic, Unasked: true}), requests)
}

// wakeDependents acts as the rule and the handler of a tracked kind. It reports whether it woke any request.
func (w *Watch) wakeDependents(e *informerEvent, q enqueue.Queue) bool {
	before, after := e.before, e.object
	switch e.kind {
	case journal.Resync:
		before = after
	case journal.Delete:
		before, after = after, nil
	}
	woken, selected := w.tracked.Concerned(before, after)
	e.queue.update.selected = selected
	var opts priorityqueue.AddOpts
	if e.initial || e.kind == journal.Resync {
		opts.Priority = ptr.To(handler.LowPriority)
	}
	for request := range woken {
		enqueue.Add(q, opts, request)
	}
	return len(woken) > 0
}

func addAll(q enqueue.Queue, requests sets.Set[reconcile.Request]) {
	for request := range requests {
		q.Add(request)
	}
}
