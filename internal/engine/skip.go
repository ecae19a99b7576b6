package engine

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/noop"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// provingWatch returns the watch whose cached objects can replace the reply to this write, or nil.
func (c *Controller) provingWatch(sent *intercept.Write) *Watch {
	if !c.skipsNoOps {
		return nil
	}
	for _, w := range c.watching() {
		if w.Kind == sent.Kind && w.traffic == sent.Traffic && !object.IsMetadata(w.Object) && w.delivering() {
			return w
		}
	}
	return nil
}

// Skipping implements intercept.Observer.
func (r *run) Skipping(sent *intercept.Write) (cached client.Object, fill bool) {
	w := r.controller.provingWatch(sent)
	if w == nil {
		return nil, false
	}
	call, skippable := noop.CallOf(sent)
	// A write invalidates the proofs while it is still in flight, so Quiet must be called first.
	if !skippable || !sent.Traffic.Quiet(sent) {
		return nil, false
	}
	key := w.keyOf(sent.Key)
	if cached = w.peek(key); cached == nil || sent.Version != "" && sent.Version != cached.GetResourceVersion() {
		return nil, false
	}
	skipped, fill := w.proofs.Skip(key, cached.GetResourceVersion(), call, r.request)
	// The watch may have delivered a change just before the skip was noted.
	if !skipped || object.Version(w.peek(key)) != cached.GetResourceVersion() {
		return nil, false
	}
	r.controller.journal.Wrote(sent.Kind.GroupKind(), journal.Skipped)
	return cached, fill
}

// prove remembers a write if the API server shows that it is a no-op. It returns nil if the write cannot be skipped.
func (r *run) prove(sent *intercept.Write) (done func(intercept.Reply)) {
	w := r.controller.provingWatch(sent)
	if w == nil {
		return nil
	}
	call, skippable := noop.CallOf(sent)
	cached := w.peek(w.keyOf(sent.Key))
	if !skippable || cached == nil {
		return nil
	}
	return func(reply intercept.Reply) {
		key, version := client.ObjectKeyFromObject(cached), cached.GetResourceVersion()
		if reply.Err != nil || reply.Version != version || noop.IsConditional(sent) || !noop.StandsFor(cached, reply.Object) {
			return
		}
		w.proofs.Prove(key, version, call, reply.Filled())
		// Another write first marks this one as overlapped and then invalidates the proofs, so check after Prove.
		if !sent.Traffic.Alone(sent, version) {
			w.proofs.Void(key, "")
		}
	}
}

// misled returns the requests that may have skipped a needed write, because the cache did not have this event yet.
func (w *Watch) misled(e *informerEvent) []reconcile.Request {
	if !w.controller.Load().skipsNoOps {
		return nil
	}
	return w.proofs.Misled(e.object, e.kind == journal.Delete, func() bool {
		return e.before == nil || compare.Desired.Differs(e.before, e.object) || w.Rule.hidesChange(e.before, e.object)
	})
}
