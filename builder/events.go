package builder

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compare"
	"github.com/quietwatch/quietwatch/internal/echo"
	"github.com/quietwatch/quietwatch/internal/enqueue"
)

// maxWarnedPaths keeps a warning to one readable line.
const maxWarnedPaths = 10

// events takes a watch's events from its informer, through its rule, to its handler.
type events struct{ *watch }

func (w events) Create(ctx context.Context, e event.CreateEvent, q enqueue.Queue) {
	suspects := w.suspects(e.Object)
	if w.rule.passes(e.Object, func(p predicate.Predicate) bool { return p.Create(e) }) {
		q = w.withoutEchoes(ctx, w.admitting(ctx, q, nil, nil), suspects, nil, e.Object)
		w.handle(func(h handler.EventHandler) { h.Create(ctx, e, q) })
	}
}

func (w events) Update(ctx context.Context, e event.UpdateEvent, q enqueue.Queue) {
	suspects := w.suspects(e.ObjectNew)
	verdict := w.judge(ctx, e)
	if verdict != dropped {
		q = w.admitting(ctx, q, e.ObjectOld, e.ObjectNew)
	}
	if verdict == passed {
		q = w.withoutEchoes(ctx, q, suspects, e.ObjectOld, e.ObjectNew)
	}
	if verdict != dropped {
		w.handle(func(h handler.EventHandler) { h.Update(ctx, e, q) })
	} else if w.ledger != nil && w.rule.primary && w.rule.unstated && !w.warnedStatus.Load() {
		w.warnOfForeignStatus(ctx, e, suspects)
	}
}

func (w events) Delete(ctx context.Context, e event.DeleteEvent, q enqueue.Queue) {
	w.suspects(e.Object)
	if w.rule.primary {
		w.runner.Load().pacer.Deleted(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.Object)})
	}
	if w.rule.passes(e.Object, func(p predicate.Predicate) bool { return p.Delete(e) }) {
		q = w.admitting(ctx, q, nil, nil)
		w.handle(func(h handler.EventHandler) { h.Delete(ctx, e, q) })
	}
}

// Generic is never called: informers send no such event.
func (events) Generic(context.Context, event.GenericEvent, enqueue.Queue) {}

func (w events) admitting(ctx context.Context, q enqueue.Queue, before, after client.Object) enqueue.Queue {
	return w.runner.Load().admitting(ctx, q, occasion{watch: w.name, before: before, after: after})
}

func (w events) suspects(obj client.Object) echo.Suspects {
	if w.ledger == nil {
		return nil
	}
	return w.ledger.Event(obj)
}

func (w events) handle(deliver func(handler.EventHandler)) {
	if w.panics.Run(w.name, func() { deliver(w.handler) }) != nil && w.everyone != nil {
		deliver(w.everyone)
	}
}

func (w events) warnOfForeignStatus(ctx context.Context, e event.UpdateEvent, suspects echo.Suspects) {
	before, after := e.ObjectOld, e.ObjectNew
	if !w.rule.inScope(after) || !compare.Status.Differs(before, after) {
		return
	}
	suspects.Then(ctx, func() {
		if suspects.MayHaveMade(after) || w.warnedStatus.Swap(true) {
			return
		}
		paths, _ := compare.Status.Diff(before, after, maxWarnedPaths)
		w.log().Info("Warning: someone else changed the status, and the default rule of For did not wake "+
			"this controller. If it acts on that status, say builder.When(predicates.AnythingChanged()). "+
			"If not, say builder.When(predicates.DesiredStateChanged()) to silence this. Logged once",
			"object", client.ObjectKeyFromObject(after), "paths", paths)
	})
}
