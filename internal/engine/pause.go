package engine

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// Package external pauses after a failed attempt, because the annotation of each attempt wakes the controller.

// pausing is the kind whose attempts fail, and the path of that annotation.
type pausing struct {
	kind schema.GroupKind
	path string
}

// PauseAfter returns how long that pause is, by the controller's pacing.
func (r *run) PauseAfter(kind schema.GroupKind, annotation string, failures int, waiting bool) time.Duration {
	path := fieldpath.Path{{Name: "metadata"}, {Name: "annotations"}, {Name: annotation, Key: true}}.String()
	r.controller.pausing.Store(&pausing{kind, path})
	r.askedOfPause.Store(true)
	return r.controller.pacer.PauseAfter(failures, waiting)
}

// EndsPause reports whether anything has woken the request but the clock, its own writes and that annotation.
func (r *run) EndsPause() bool {
	r.askedOfPause.Store(true)
	// When a test advances the time, the timer of the pause fires although the clock has not moved.
	ends := r.wokenByOthers() || r.controller.gate.hooks.Unpaced() && r.journal.AnyCause(isTimer)
	r.heldByPause.Store(!ends)
	return ends
}

// carryCause keeps such a cause for the retry, if the reconciler returned before it asked.
func (r *run) carryCause() {
	if !r.askedOfPause.Load() && r.wokenByOthers() {
		r.journal.CarryCause()
	}
}

func (r *run) wokenByOthers() bool {
	c := r.controller
	p := c.pausing.Load()
	return p != nil && r.journal.AnyCause(func(cause journal.Explanation) bool {
		if cause.Event != journal.Update {
			return !isTimer(cause)
		}
		if cause.Kind.GroupKind() != p.kind || cause.Object != r.request.NamespacedName || len(cause.Paths) == 0 {
			return true
		}
		// Without Instrument, a change of the status or of the finalizers may be the reconciler's own.
		return !slices.Contains(cause.Paths, p.path) && (c.instrumented || slices.ContainsFunc(cause.Paths,
			func(path string) bool { return !strings.HasPrefix(path, "status") && path != "metadata.finalizers" }))
	})
}

// showsOthersFailure reports whether the event shows only what a failed attempt changes on another object. Two objects
// that read each other would otherwise keep ending each other's pause.
func (q *eventQueue) showsOthersFailure(request reconcile.Request) bool {
	p := q.controller.pausing.Load()
	if p == nil || q.update.before == nil || q.cause.Object == request.NamespacedName ||
		q.cause.Watch.Kind().GroupKind() != p.kind {
		return false
	}
	paths, more := q.update.diff.Paths()
	return !more && len(paths) > 0 && !slices.ContainsFunc(paths, func(path string) bool {
		return path != p.path && path != "status.conditions[*].message"
	})
}

func isTimer(cause journal.Explanation) bool {
	return cause.Event == journal.Requeue || cause.Event == journal.Retry || cause.Event == journal.Waiting
}
