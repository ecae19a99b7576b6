package engine

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/pace"
)

// admission tells the gate whether and why it must hold a request that is due.
func (c *Controller) admission(request reconcile.Request) (reason, time.Time) {
	if pace.Paused(c.annotated(request)) {
		return paused, time.Time{}
	}
	if c.primary != nil && c.primary.Rule.mayExclude() {
		// The queue has merged a requeue into this request, so the gate must bring it back when that falls due.
		if asked, requeue := c.journal.Asked(request); !asked && c.excludes(request) {
			return excluded, requeue
		}
	}
	if c.waits.holds(request) {
		return ownWrites, time.Time{}
	}
	if until := c.ledger.grace(request); !until.IsZero() {
		return ownWrites, until
	}
	return ready, time.Time{}
}

// annotated returns the request's For object, if it exists and the policy allows annotations.
func (c *Controller) annotated(request reconcile.Request) client.Object {
	if !c.pacer.AllowAnnotations || c.primary == nil {
		return nil
	}
	return c.primary.get(request.NamespacedName)
}

// excludes reports whether the request's For object exists, and the For watch excludes it.
func (c *Controller) excludes(request reconcile.Request) bool {
	if c.primary == nil || !c.primary.Rule.mayExclude() {
		return false
	}
	obj := c.primary.peek(request.NamespacedName)
	return obj != nil && c.primary.Rule.excludes(obj)
}

// resume releases the requests that are parked because of the For object's earlier state.
func (w *Watch) resume(e *informerEvent, why reason, holds func(client.Object) bool) {
	g := w.controller.Load().gate
	if !g.parksAny(why) || e.kind != journal.Delete && holds(e.object) {
		return
	}
	g.release(requestFor(e.object), why)
	// A handler may give the request for a cluster-scoped object any namespace, since the cache ignores it.
	if !w.namespaced && (e.kind == journal.Delete && holds(e.object) || e.before != nil && holds(e.before)) {
		g.releaseSome(why, func(request reconcile.Request) bool { return request.Name == e.object.GetName() })
	}
}
