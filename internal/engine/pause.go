package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// Package external pauses after a failed attempt, because the annotation of each attempt wakes the controller.

// PauseAfter returns how long that pause is, by the controller's pacing.
func (r *run) PauseAfter(annotation string, failures int, waiting bool) time.Duration {
	path := fieldpath.Path{{Name: "metadata"}, {Name: "annotations"}, {Name: annotation, Key: true}}.String()
	r.controller.pausePath.Store(&path)
	r.askedOfPause.Store(true)
	return r.controller.pacer.PauseAfter(failures, waiting)
}

// EndsPause reports whether anything has woken the request but the clock, its own writes and that annotation.
func (r *run) EndsPause() bool {
	r.askedOfPause.Store(true)
	ends := r.wokenByOthers()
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
	annotationPath := c.pausePath.Load()
	return annotationPath != nil && r.journal.AnyCause(func(cause journal.Explanation) bool {
		if cause.Event != journal.Update {
			return cause.Event != journal.Requeue && cause.Event != journal.Retry && cause.Event != journal.Waiting
		}
		ownObject := c.primary != nil && cause.Kind == c.primary.Kind && cause.Object == r.request.NamespacedName
		if slices.Contains(cause.Paths, *annotationPath) {
			return !ownObject && len(cause.Paths) > 1
		}
		// Without Instrument, a change of the object's status may be the reconciler's own.
		return c.instrumented || !ownObject || len(cause.Paths) == 0 ||
			slices.ContainsFunc(cause.Paths, func(path string) bool { return !strings.HasPrefix(path, "status") })
	})
}
