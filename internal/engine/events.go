package engine

import (
	"context"
	"slices"
	"sync"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/pace"
)

// informerEvent is one event on its way from an informer to the gate.
type informerEvent struct {
	kind           journal.Event
	before, object client.Object // before is set only for an update
	tombstone      bool          // a relist found the object gone, so it is the last version that was cached
	initial        bool          // it is from the first list
	excluded       bool          // it is the delete of a For object that was excluded

	// The rest is set only if the event may come from one of the controller's own writes.
	queue     *eventQueue                                   // nil if the rule dropped the event
	adds      map[reconcile.Request][]priorityqueue.AddOpts // of the handler, kept back until the ledger has decided
	droppable bool                                          // by IgnoreOwnWrites
	uncounted bool                                          // IgnoreOwnWrites may still drop it
	misled    []reconcile.Request                           // see Watch.misled
}

// wakes reports whether the event passed the rule, and its handler enqueued the request without a delay.
func (e *informerEvent) wakes(request reconcile.Request) bool {
	return e.queue != nil && !e.queue.cause.Unwanted && slices.ContainsFunc(e.adds[request], isImmediate)
}

// events is the handler that a watch gives to its informer.
type events struct{ *Watch }

// ask calls a predicate with an event, and hand passes the event to the watch's handler.
type (
	ask  = func(predicate.Predicate) bool
	hand = func(enqueue.Queue)
)

func (w events) Create(ctx context.Context, e event.CreateEvent, q enqueue.Queue) {
	create := func(p predicate.Predicate) bool { return p.Create(e) }
	w.deliver(ctx, q, informerEvent{kind: journal.Create, object: e.Object, initial: e.IsInInitialList},
		w.Rule.judgeLifecycle(e.Object, create), create, func(q enqueue.Queue) { w.Handler.Create(ctx, e, q) })
}

func (w events) Update(ctx context.Context, e event.UpdateEvent, q enqueue.Queue) {
	update := informerEvent{kind: journal.Update, before: e.ObjectOld, object: e.ObjectNew}
	if object.IsResync(e.ObjectOld, e.ObjectNew) {
		update.kind, update.before = journal.Resync, nil
	}
	w.deliver(ctx, q, update, w.Rule.judge(ctx, e),
		func(p predicate.Predicate) bool { return p.Update(e) }, func(q enqueue.Queue) { w.Handler.Update(ctx, e, q) })
}

func (w events) Delete(ctx context.Context, e event.DeleteEvent, q enqueue.Queue) {
	if c := w.controller.Load(); w.Rule.Primary {
		c.pacer.Deleted(requestFor(e.Object))
		c.postponer.Forget(requestFor(e.Object))
		c.habits.Forget(requestFor(e.Object))
		c.detector.Forget(client.ObjectKeyFromObject(e.Object))
	}
	remove := func(p predicate.Predicate) bool { return p.Delete(e) }
	v := w.Rule.judgeLifecycle(e.Object, remove)
	deleted := informerEvent{kind: journal.Delete, object: e.Object, tombstone: e.DeleteStateUnknown}
	// Once the object is gone, nothing else shows that it was excluded.
	if deleted.excluded = v == dropped && w.Rule.Primary && w.Rule.excludes(e.Object); deleted.excluded {
		if c := w.controller.Load(); c.journal.Abandon(requestFor(e.Object)) {
			c.gate.discard(requestFor(e.Object))
		}
	}
	w.deliver(ctx, q, deleted, v, remove, func(q enqueue.Queue) { w.Handler.Delete(ctx, e, q) })
	if v == dropped {
		w.releaseUnheard(ctx, q, requestFor(e.Object))
	}
}

// releaseUnheard frees the state that the handler and a last reconcile would have freed if the delete had passed.
func (w *Watch) releaseUnheard(ctx context.Context, q enqueue.Queue, gone reconcile.Request) {
	enqueue.Gone(ctx, w.Handler, q, gone.NamespacedName)
	if c := w.controller.Load(); w.Rule.Primary && c.tracker != nil && w.peek(gone.NamespacedName) == nil {
		c.tracker.Forget(gone)
	}
}

// Generic is never called: informers send no such event.
func (events) Generic(context.Context, event.GenericEvent, enqueue.Queue) {}

func requestFor(obj client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)}
}

// deliver passes an event to the handler and the ledger, after the rule has been evaluated.
func (w *Watch) deliver(ctx context.Context, q enqueue.Queue, e informerEvent, v verdict, ask ask, hand hand) {
	w.warnOfKind(e.object)
	c := w.controller.Load()
	if c == nil { // Another builder made the controller.
		if v != dropped {
			_ = w.panics.Run(w.Name, func() { hand(q) })
		}
		return
	}
	if w.Retiring {
		w.progress.advance(e.object)
		v = dropped
	}
	if v != dropped || c.observeOnly && w.Rule.passesObserved(&e, ask) {
		e.queue = w.queueFor(&e, v == dropped)
		e.queue.update.binding = v == binding
	}
	// A resync comes from the cache itself, even while the watch is disconnected.
	written := false
	if e.kind != journal.Resync && c.instrumented {
		if w.informer.Stalled.Load() { // The library's own handler may come later.
			w.informer.Stalled.Store(false)
		}
		e.misled = w.misled(&e)
		written = c.ledger.count(w, e.object) || len(e.misled) > 0
	}
	if written {
		w.deliverWritten(ctx, e, v, hand)
	} else {
		w.journal.Count(e.queue != nil && w.handle(ctx, &e, e.queue, hand) && v != dropped)
	}
	if c.observeOnly {
		w.progress.advance(e.object)
	}
	if w.Rule.Primary {
		w.resume(&e, paused, pace.Paused)
		if !e.excluded {
			w.resume(&e, excluded, w.Rule.excludes)
		}
	}
}

// deliverWritten delivers an event for an object that the controller has written.
func (w *Watch) deliverWritten(ctx context.Context, e informerEvent, v verdict, hand hand) {
	passes := false
	if e.queue != nil {
		e.adds, passes = w.collect(ctx, &e, hand)
		e.droppable = v == passed && e.kind != journal.Delete && w.OwnWrites.droppable(e.before, e.object)
	}
	if e.uncounted = e.droppable && len(e.adds) == 1; !e.uncounted {
		w.journal.Count(passes && v != dropped)
	}
	w.carryOut(w.controller.Load().ledger.observe(w, &e))
}

// collect calls handle, and returns what the handler adds instead of queueing it. Anything that the handler adds later,
// for example on a retry, goes to the queue.
func (w *Watch) collect(
	ctx context.Context, e *informerEvent, hand hand,
) (_ map[reconcile.Request][]priorityqueue.AddOpts, passes bool) {
	var mu sync.Mutex
	q, adds, collecting := e.queue, map[reconcile.Request][]priorityqueue.AddOpts{}, true
	passes = w.handle(ctx, e, enqueue.Intercept(q, func(opts priorityqueue.AddOpts, request reconcile.Request) {
		mu.Lock()
		collected := collecting
		if collected && !slices.ContainsFunc(adds[request], func(o priorityqueue.AddOpts) bool { return sameAdd(o, opts) }) {
			adds[request] = append(adds[request], opts)
		}
		mu.Unlock()
		if !collected {
			enqueue.Add(q, opts, request)
		}
	}), hand)
	mu.Lock()
	defer mu.Unlock()
	collecting = false
	return adds, passes
}

func sameAdd(a, b priorityqueue.AddOpts) bool {
	return a.After == b.After && a.RateLimited == b.RateLimited && ptr.Equal(a.Priority, b.Priority)
}

// handle calls the handler. If the handler panics, the affected requests are unknown, so every For object is woken. A
// tracked kind has no rule of its own, so its event counts as passed only if it wakes a request.
func (w *Watch) handle(ctx context.Context, e *informerEvent, q enqueue.Queue, hand hand) (passes bool) {
	if w.tracked != nil {
		return w.wakeDependents(e, q)
	}
	if wakeAll := w.controller.Load().identity.WakeAll; w.panics.Run(w.Name, func() { hand(q) }) != nil && wakeAll != nil {
		wakeAll(ctx, q)
	}
	return true
}

// queueFor returns the queue for an event. Unwanted is true if the event passes only because of ObserveOnly.
func (w *Watch) queueFor(e *informerEvent, unwanted bool) *eventQueue {
	q := w.controller.Load().queueFor(journal.Cause{
		Watch: w.journal, Event: e.kind, Object: client.ObjectKeyFromObject(e.object), Unwanted: unwanted,
		Unasked: w.tracked != nil,
	})
	q.update.watch, q.update.before, q.update.after = w, e.before, e.object
	return q
}
