package engine

import (
	"context"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/noop"
	"github.com/quietwatch/quietwatch/internal/object"
)

// provingWatch returns the watch whose cached objects can replace the answer to this write, or nil. A refusal needs no
// more than the metadata.
func (c *Controller) provingWatch(sent *intercept.Write) *Watch {
	for _, w := range c.watching() {
		if w.Kind == sent.Kind && w.traffic == sent.Traffic && w.informer.Delivering() &&
			(!object.IsMetadata(w.Object) || sent.Verb == intercept.Create || sent.Verb == intercept.Delete) {
			return w
		}
	}
	return nil
}

// stateFor returns the cached object, and the state of it on which a proof for this write rests. The state is empty if
// the cache does not agree with any such proof.
func (w *Watch) stateFor(sent *intercept.Write, key client.ObjectKey) (cached client.Object, state string) {
	switch cached = w.peek(key); {
	case sent.Verb == intercept.Delete:
		if cached == nil && w.synced.Load() && w.informer.HoldsAll(key.Namespace) && w.namespaced == (key.Namespace != "") {
			state = intercept.Absent
		}
	case cached == nil:
	case sent.Verb == intercept.Create:
		if !object.Terminating(cached) {
			state = intercept.Present
		}
	case sent.Version == "" || sent.Version == cached.GetResourceVersion():
		state = cached.GetResourceVersion()
	}
	return cached, state
}

// Skipping implements intercept.Observer.
func (r *run) Skipping(ctx context.Context, sent *intercept.Write) *intercept.Answer {
	c := r.controller
	if !c.skipsNoOps || r.renewing || sent.Resent || ctx.Err() != nil || !noop.Skippable(sent) {
		return nil
	}
	w := c.provingWatch(sent)
	// A write invalidates the proofs while it is still in flight, so Quiet must be called first.
	if w == nil || !sent.Traffic.Quiet(sent) {
		return nil
	}
	key := w.keyOf(sent.Key)
	cached, state := w.stateFor(sent, key)
	if state == "" || !w.proofs.Any(key, state) { // A real write is not worth a hash.
		return nil
	}
	call, known := noop.CallOf(sent)
	r.skipped.mu.Lock()
	defer r.skipped.mu.Unlock()
	if !known || r.skipped.closed || r.skipped.failure != nil {
		return nil
	}
	proof, ok := w.proofs.Skip(key, state, call, r.request)
	// The watch may have delivered a change just before the skip was noted.
	if _, now := w.stateFor(sent, key); !ok || now != state {
		return nil
	}
	r.skipped.calls = append(r.skipped.calls, call)
	r.skipped.held = append(r.skipped.held, heldWrite{
		id: objectID{w, key}, call: call, expires: proof.Expires(), refusal: proof.Refusal, send: sent.Hold(),
		state: state, verb: sent.VerbName(),
	})
	if !proof.Fills {
		cached = nil
	}
	return &intercept.Answer{Cached: cached, Err: proof.Refusal}
}

// learn remembers a write if the API server has shown that it changes nothing.
func (r *run) learn(w *written) {
	c := r.controller
	if w.reply.Err == nil && !w.Resent {
		r.skipped.confirm(w.Write)
	}
	var call noop.Call
	idle := noop.Skippable(w.Write) && (w.result == journal.Unchanged || w.result == journal.Refused)
	if idle {
		call, idle = noop.CallOf(w.Write)
	}
	if !idle {
		if c.habits.Break(w.Write); w.Resent {
			r.skipped.wrong.Store(true)
		}
		return
	}
	c.habits.Keep(w.Write, call)
	r.skipped.noteCall(call)
	watch := c.provingWatch(w.Write)
	if watch == nil || w.outcome == deleted {
		return
	}
	key, proof := watch.keyOf(w.reply.Key), noop.Proof{Call: call, Refusal: w.reply.Err}
	switch cached := watch.peek(key); {
	case w.Verb == intercept.Create:
		proof.State = intercept.Present
	case w.Verb == intercept.Delete:
		proof.State = intercept.Absent
	case object.Version(cached) != w.reply.Version, noop.IsConditional(w.Write), !noop.StandsFor(cached, w.reply.Object):
		return
	default:
		proof.State, proof.Fills = w.reply.Version, w.reply.Filled()
	}
	watch.proofs.Prove(key, proof, r.request)
	// Another write first marks this one as overlapped and then invalidates the proofs, so check after Prove.
	if !w.Traffic.Alone(w.Write, proof.State) {
		watch.proofs.Void(key, "")
	}
}

// misled returns the requests that may have skipped a needed write, because the cache did not have this event yet.
func (w *Watch) misled(e *informerEvent) []reconcile.Request {
	if !w.controller.Load().skipsNoOps {
		return nil
	}
	return w.proofs.Misled(e.object, e.kind == journal.Delete)
}

// renew wakes the requests that have used a proof that has expired since.
func (c *Controller) renew() {
	for request, id := range c.habits.Sweep() {
		cause := journal.Cause{Watch: id.watch.journal, Event: journal.Resync, Object: id.key, Unasked: true}
		c.queueFor(cause).AddWithOpts(priorityqueue.AddOpts{Priority: ptr.To(handler.LowPriority)}, request)
	}
}
