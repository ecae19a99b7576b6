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

	// The rest is set only if the event may come from one of the controller's own writes.
	queue     *eventQueue                                   // nil if the rule dropped the event
	adds      map[reconcile.Request][]priorityqueue.AddOpts // of the handler, kept back until the ledger has decided
	droppable bool                                          // by IgnoreOwnWrites
}

// wakes reports whether the event passed the rule, and its handler asked for the request at once.
func (e *informerEvent) wakes(request reconcile.Request) bool {
	return e.queue != nil && !e.queue.cause.Unwanted && slices.ContainsFunc(e.adds[request],
		func(opts priorityqueue.AddOpts) bool { return opts.After <= 0 && !opts.RateLimited })
}

// events is the handler that a watch gives to its informer.
type events struct{ *Watch }

// ask puts an event to a predicate, and hand gives it to the watch's handler.
type (
	ask  = func(predicate.Predicate) bool
	hand = func(enqueue.Queue)
)

func (w events) Create(ctx context.Context, e event.CreateEvent, q enqueue.Queue) {
	create := func(p predicate.Predicate) bool { return p.Create(e) }
	w.deliver(ctx, q, informerEvent{kind: journal.Create, object: e.Object}, w.Rule.judgeLifecycle(e.Object, create),
		create, func(q enqueue.Queue) { w.Handler.Create(ctx, e, q) })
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
	if w.Rule.Primary {
		w.controller.Load().pacer.Deleted(requestFor(e.Object))
	}
	remove := func(p predicate.Predicate) bool { return p.Delete(e) }
	w.deliver(ctx, q, informerEvent{kind: journal.Delete, object: e.Object, tombstone: e.DeleteStateUnknown},
		w.Rule.judgeLifecycle(e.Object, remove), remove, func(q enqueue.Queue) { w.Handler.Delete(ctx, e, q) })
}

// Generic is never called: informers send no such event.
func (events) Generic(context.Context, event.GenericEvent, enqueue.Queue) {}

func requestFor(obj client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)}
}

// deliver takes an event that the rule has judged through the handler and the ledger.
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
	if w.tracked == nil {
		w.account.Count(v != dropped)
	}
	if v != dropped || c.observeOnly && w.Rule.filtersPass(ask) {
		e.queue = w.queueFor(&e, v == dropped)
	}
	// A resync comes from the cache itself, also while the watch is cut.
	live, ours := e.kind != journal.Resync && c.instrumented, false
	if live && w.informer.Stalled.Load() {
		w.informer.Stalled.Store(false)
	}
	if live && c.ledger.count(w, e.object) {
		ours = w.deliverWritten(ctx, e, v, hand)
	} else if e.queue != nil {
		w.handle(ctx, e.queue, hand)
	}
	if !w.Rule.Primary {
		return
	}
	if live && e.queue == nil && !ours && e.before != nil {
		w.warnOfForeignStatus(e.before, e.object)
	}
	if c.pacer.AllowAnnotations && (e.kind == journal.Delete || !pace.Paused(e.object)) {
		c.gate.release(requestFor(e.object), paused)
	}
}

// deliverWritten is for an object that the controller has written. It reports whether that may be the event's cause.
func (w *Watch) deliverWritten(ctx context.Context, e informerEvent, v verdict, hand hand) (ours bool) {
	if e.queue != nil {
		e.adds = w.collect(ctx, e.queue, hand)
		e.droppable = v == passed && e.kind != journal.Delete && w.OwnWrites.droppable(e.before, e.object)
	}
	decisions, inFlight := w.controller.Load().ledger.observe(w, &e)
	w.carryOut(decisions)
	return inFlight || slices.ContainsFunc(decisions, func(d decision) bool { return d.own != nil || d.late != nil })
}

// collect returns what the handler adds. What it adds after it has returned, as on a retry, goes to q.
func (w *Watch) collect(ctx context.Context, q enqueue.Queue, hand hand) map[reconcile.Request][]priorityqueue.AddOpts {
	var mu sync.Mutex
	adds, collecting := map[reconcile.Request][]priorityqueue.AddOpts{}, true
	w.handle(ctx, enqueue.Intercept(q, func(opts priorityqueue.AddOpts, request reconcile.Request) {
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
	return adds
}

func sameAdd(a, b priorityqueue.AddOpts) bool {
	return a.After == b.After && a.RateLimited == b.RateLimited && ptr.Equal(a.Priority, b.Priority)
}

// handle calls the handler. If that panics, nobody knows whom the event concerns.
func (w *Watch) handle(ctx context.Context, q enqueue.Queue, hand hand) {
	if wakeAll := w.controller.Load().identity.WakeAll; w.panics.Run(w.Name, func() { hand(q) }) != nil && wakeAll != nil {
		wakeAll(ctx, q)
	}
}

// queueFor returns the queue for an event. Unwanted says that only ObserveOnly lets it through.
func (w *Watch) queueFor(e *informerEvent, unwanted bool) *eventQueue {
	q := w.controller.Load().queueFor(journal.Cause{
		Watch: w.account, Event: e.kind, Object: client.ObjectKeyFromObject(e.object), Unwanted: unwanted,
	})
	if e.before != nil {
		q.before, q.after, q.cause.Diff = e.before, e.object, journal.NewDiff(e.before, e.object)
	}
	return q
}
