package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/postpone"
)

// Package external pauses after a failed attempt, because the record of each attempt wakes the controller.

// bookkeeping recognises the updates that package external makes as it records attempts on objects of a kind.
type bookkeeping struct {
	kind schema.GroupKind
	only func(before, after client.Object) bool
}

// Overlook makes such updates count as own writes, whichever request or controller made them. Two objects that watch
// each other would otherwise keep ending each other's pause.
func (r *run) Overlook(kind schema.GroupKind, only func(before, after client.Object) bool) {
	r.controller.bookkeeping.Store(&bookkeeping{kind, only})
}

// PauseAfter returns how long the pause is, by the controller's pacing.
func (r *run) PauseAfter(failures int, waiting bool) time.Duration {
	r.askedOfPause.Store(true)
	return r.controller.pacer.PauseAfter(failures, waiting)
}

// EndsPause reports whether anything has woken the request but its own writes and its own requeue.
func (r *run) EndsPause() bool {
	r.askedOfPause.Store(true)
	// When a test advances the time, the timer of the pause fires although the clock has not moved.
	ends := r.journal.ByOthers || r.journal.Carried || r.controller.gate.hooks.Unpaced() && r.journal.ByRequeue
	r.heldByPause.Store(!ends)
	return ends
}

// isOwn reports whether the event counts as one from the request's own writes.
func (q *eventQueue) isOwn(request reconcile.Request, writer postpone.Writer) bool {
	b, u := q.controller.bookkeeping.Load(), &q.update
	if writer >= postpone.Claimed || b == nil || u.before == nil || u.watch.Kind.GroupKind() != b.kind {
		return writer >= postpone.Claimed
	}
	// Without Instrument, any update of the request's object may be its own. Package external looks for edits itself.
	return !q.controller.instrumented && q.cause.Object == request.NamespacedName || b.only(u.before, u.after)
}
