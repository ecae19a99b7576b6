package engine

import (
	"cmp"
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
		if c.pacer.Deleted(requestFor(e.Object)); c.repeats != nil {
			c.repeats.Forget(requestFor(e.Object))
		}
	}
	remove := func(p predicate.Predicate) bool { return p.Delete(e) }
	v := w.Rule.judgeLifecycle(e.Object, remove)
	w.deliver(ctx, q, informerEvent{kind: journal.Delete, object: e.Object, tombstone: e.DeleteStateUnknown},
		v, remove, func(q enqueue.Queue) { w.Handler.Delete(ctx, e, q) })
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
	if w.undecided.Load() {
		w.advise(e.object)
	}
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
	if v != dropped || c.observeOnly && w.Rule.filtersPass(ask) {
		if e.queue = w.queueFor(&e, v == dropped); w.mayPostpone(&e, v) {
			e.queue.update = &postponable{watch: w}
		}
	}
	// A resync comes from the cache itself, even while the watch is disconnected.
	live, written, ours := e.kind != journal.Resync && c.instrumented, false, false
	if live {
		if w.informer.Stalled.Load() {
			w.informer.Stalled.Store(false)
		}
		e.misled = w.misled(&e)
		written = c.ledger.count(w, e.object) || len(e.misled) > 0
	}
	if written {
		ours = w.deliverWritten(ctx, e, v, hand)
	} else {
		w.account.Count(e.queue != nil && w.handle(ctx, &e, e.queue, hand) && v != dropped)
	}
	if c.observeOnly {
		w.progress.advance(e.object)
	}
	if !w.Rule.Primary {
		return
	}
	if live && e.queue == nil && !ours && e.before != nil {
		w.warnOfForeignStatus(e.before, e.object)
	}
	if c.pacer.AllowAnnotations && (e.kind == journal.Delete || !pace.Paused(e.object)) {
		w.resume(&e)
	}
}

// resume releases the requests for an object that is not paused, or is gone.
func (w *Watch) resume(e *informerEvent) {
	g := w.controller.Load().gate
	g.release(requestFor(e.object), paused)
	// A handler may give the request for a cluster-scoped object any namespace, since the cache ignores it.
	if !w.namespaced && pace.Paused(cmp.Or(e.before, e.object)) {
		g.releaseSome(paused, func(request reconcile.Request) bool { return request.Name == e.object.GetName() })
	}
}

// deliverWritten delivers an event for an object that the controller has written. It reports whether that write may
// have caused the event.
func (w *Watch) deliverWritten(ctx context.Context, e informerEvent, v verdict, hand hand) (ours bool) {
	passes := false
	if e.queue != nil {
		e.adds, passes = w.collect(ctx, &e, hand)
		e.droppable = v == passed && e.kind != journal.Delete && w.OwnWrites.droppable(e.before, e.object)
	}
	if e.uncounted = e.droppable && len(e.adds) == 1; !e.uncounted {
		w.account.Count(passes && v != dropped)
	}
	decisions, inFlight := w.controller.Load().ledger.observe(w, &e)
	w.carryOut(decisions)
	return inFlight || slices.ContainsFunc(decisions, func(d decision) bool { return d.own != nil || d.late != nil })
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
		Watch: w.account, Event: e.kind, Object: client.ObjectKeyFromObject(e.object), Unwanted: unwanted,
	})
	if e.before != nil {
		q.before, q.after, q.cause.Diff = e.before, e.object, journal.NewDiff(e.before, e.object)
	}
	return q
}
