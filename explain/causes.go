package explain

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/runctx"
)

// Event is the type of a [Cause]. Its value is the name of one of the constants below, such as "Update".
type Event string

// These events come from a watch or another source.
const (
	Create  = Event(journal.Create)  // an object was created, or was in the initial list
	Update  = Event(journal.Update)  // an object was changed
	Delete  = Event(journal.Delete)  // an object was deleted
	Generic = Event(journal.Generic) // from a raw source, a newly installed CRD or a removed informer
	Resync  = Event(journal.Resync)  // the informer delivered an unchanged object again
	Trigger = Event(journal.Trigger) // from handlers.Trigger.Notify
)

// These events come from a timer that an earlier reconcile set.
const (
	Requeue = Event(journal.Requeue) // the reconciler returned a RequeueAfter
	Retry   = Event(journal.Retry)   // the reconciler returned an error, a conflict or Requeue
	Waiting = Event(journal.Waiting) // the reconciler returned pacing.Waiting
	Drift   = Event(journal.Drift)   // the drift interval has passed since the last success
)

// Cause is one reason for a reconcile. [Causes] returns them.
type Cause struct {
	// Watch is the name of the watch, as the builder's Describe shows it. It is empty if a timer caused the reconcile.
	Watch string
	Event Event
	// Kind and Object identify the event's object. They are zero if the event has no object.
	Kind   schema.GroupVersionKind
	Object client.ObjectKey
	// Paths lists the fields that an update changed, without noise.
	Paths []string
	// Truncated is true if some paths, or some later causes, were left out.
	Truncated bool
}

// Causes returns the events that led to the reconcile that ctx belongs to, oldest first. It returns nil if ctx does not
// belong to a reconcile in a controller from this module's builder.
//
// The result is meant for people, and a reconciler must not base decisions on it, because it may be incomplete. It
// lists at most ten causes. Only the first four updates have paths, and each has at most ten. An event that arrives
// just as a reconcile begins is listed for that reconcile, and the next reconcile may then have no cause.
func Causes(ctx context.Context) (causes []Cause) {
	if run, ok := runctx.From[interface{ Causes() []journal.Explanation }](ctx); ok {
		for _, c := range run.Causes() {
			causes = append(causes, Cause{c.Watch, Event(c.Event), c.Kind, c.Object, slices.Clone(c.Paths), c.Truncated})
		}
	}
	return causes
}
