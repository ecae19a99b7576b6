package engine

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// maxWarnedPaths keeps a warning to one readable line.
const maxWarnedPaths = 10

// events takes a watch's events from its informer, through its rule, to its handler.
type events struct{ *Watch }

// delivery is one event on its way.
type delivery struct {
	event          journal.Event
	before, object client.Object
	pending        pendingWrites
	verdict        verdict
}

// ask puts an event to a predicate, and hand gives it to a handler.
type (
	ask  = func(predicate.Predicate) bool
	hand = func(handler.EventHandler, enqueue.Queue)
)

func (w events) Create(ctx context.Context, e event.CreateEvent, q enqueue.Queue) {
	create := func(p predicate.Predicate) bool { return p.Create(e) }
	d := delivery{event: journal.Create, object: e.Object, pending: w.pending(e.Object)}
	d.verdict = w.Rule.judgeLifecycle(e.Object, create)
	w.deliver(ctx, q, d, create, func(h handler.EventHandler, q enqueue.Queue) { h.Create(ctx, e, q) })
}

func (w events) Update(ctx context.Context, e event.UpdateEvent, q enqueue.Queue) {
	d := delivery{event: journal.Update, before: e.ObjectOld, object: e.ObjectNew, pending: w.pending(e.ObjectNew)}
	if object.IsResync(e.ObjectOld, e.ObjectNew) {
		d.event, d.before = journal.Resync, nil
	}
	d.verdict = w.judge(ctx, e)
	delivered := w.deliver(ctx, q, d, func(p predicate.Predicate) bool { return p.Update(e) },
		func(h handler.EventHandler, q enqueue.Queue) { h.Update(ctx, e, q) })
	if !delivered && w.ledger != nil && w.Rule.Primary && w.Rule.Unstated && !w.warnedStatus.Load() {
		w.warnOfForeignStatus(ctx, e, d.pending)
	}
}

func (w events) Delete(ctx context.Context, e event.DeleteEvent, q enqueue.Queue) {
	if w.Rule.Primary {
		w.controller.Load().pacer.Deleted(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.Object)})
	}
	remove := func(p predicate.Predicate) bool { return p.Delete(e) }
	d := delivery{event: journal.Delete, object: e.Object, pending: w.pending(e.Object)}
	d.verdict = w.Rule.judgeLifecycle(e.Object, remove)
	w.deliver(ctx, q, d, remove, func(h handler.EventHandler, q enqueue.Queue) { h.Delete(ctx, e, q) })
}

// Generic is never called: informers send no such event.
func (events) Generic(context.Context, event.GenericEvent, enqueue.Queue) {}

func (w events) pending(obj client.Object) pendingWrites {
	if w.ledger == nil {
		return nil
	}
	return w.ledger.Event(obj)
}

// deliver counts the event, and reports whether it went to the handler.
func (w events) deliver(ctx context.Context, q enqueue.Queue, d delivery, ask ask, hand hand) bool {
	if !w.tracked {
		w.account.Count(d.verdict != dropped)
	}
	if r := w.controller.Load(); d.verdict == dropped && (r == nil || !r.observeOnly || !w.Rule.filtersPass(ask)) {
		return false
	}
	why := &journal.Cause{
		Watch: w.account, Event: d.event, Object: client.ObjectKeyFromObject(d.object), Unwanted: d.verdict == dropped,
	}
	if d.before != nil {
		why.Before, why.After = d.before, d.object
	}
	if d.verdict != passed {
		d.pending = nil
	}
	q = w.admitting(ctx, q, why, d.object, d.pending)
	if w.panics.Run(w.Name, func() { hand(w.Handler, q) }) != nil && w.Everyone != nil {
		hand(w.Everyone, q)
	}
	return true
}

func (w events) warnOfForeignStatus(ctx context.Context, e event.UpdateEvent, pending pendingWrites) {
	before, after := e.ObjectOld, e.ObjectNew
	if !w.Rule.inScope(after) || !compare.Status.Differs(before, after) {
		return
	}
	pending.Then(ctx, func() {
		if pending.MayHaveMade(after) || w.warnedStatus.Swap(true) {
			return
		}
		paths, _ := compare.Status.Diff(before, after, maxWarnedPaths)
		w.log().Info("Warning: someone else changed the status, and the default rule of For did not wake "+
			"this controller. If it acts on that status, say builder.When(predicates.AnythingChanged()). "+
			"If not, say builder.When(predicates.DesiredStateChanged()) to silence this. Logged once",
			"object", client.ObjectKeyFromObject(after), "paths", paths)
	})
}
