package explain

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/runctx"
)

// Event is a kind of cause.
type Event string

// Events from a source.
const (
	Create  = Event(journal.Create)
	Update  = Event(journal.Update)
	Delete  = Event(journal.Delete)
	Generic = Event(journal.Generic) // from a raw source, or the arrival of a CRD
	Resync  = Event(journal.Resync)
	Trigger = Event(journal.Trigger)
)

// Events from the clock.
const (
	Requeue = Event(journal.Requeue) // RequeueAfter
	Retry   = Event(journal.Retry)   // after an error, a conflict or Requeue
	Waiting = Event(journal.Waiting)
	Drift   = Event(journal.Drift)
)

// Cause is one reason for a reconcile.
type Cause struct {
	// Watch is named as the builder's Describe names it. It is empty when the clock caused the run.
	Watch string
	Event Event
	// Kind and Object are those of the event's object, where there is one.
	Kind   schema.GroupVersionKind
	Object client.ObjectKey
	// Paths are where an update differs, less noise.
	Paths []string
	// Truncated says that paths, or further causes, were left out.
	Truncated bool
}

// Causes returns the events merged into the reconcile that ctx belongs to, the oldest first. Elsewhere it
// returns nil.
//
// It is for people, and a reconciler must not branch on it: it lists at most ten causes, and ten paths for each
// of the first four updates. An event that comes just as a run begins is listed there, and the next run may
// then have no cause.
func Causes(ctx context.Context) (causes []Cause) {
	if run, ok := runctx.From[interface{ Causes() []journal.Explanation }](ctx); ok {
		for _, c := range run.Causes() {
			causes = append(causes, Cause{c.Watch, Event(c.Event), c.Kind, c.Object, slices.Clone(c.Paths), c.Truncated})
		}
	}
	return causes
}
