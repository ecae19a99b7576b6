package settle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/quietwatch/quietwatch/internal/harness"
)

// Tracker holds what is known of one manager. One mutex guards it, and its informers, handlers and queues.
type Tracker struct {
	mu      sync.Mutex
	changed chan struct{} // closed at the next change; nil while nobody waits
	epoch   uint64        // rises with everything that may lead to a write or a new event
	failure error         // why nothing will settle any more

	informers []*informer
	queues    []*queue
	gates     []harness.Gate // only appended to
	work      []*string      // reasons given to Busy

	changeAt   map[revision]change // of the revisions that were watched or noted
	lastWrite  revision            // the highest that was noted
	unnumbered bool                // a noted write, such as a delete, has an unknown revision

	holds     int
	frozen    bool      // no reconcile may begin
	virtual   time.Time // zero outside Advance
	timersSet uint64
	running   map[*Run]*queue
	stalled   schema.GroupKind // whose events the operator does not get
	written   sets.Set[schema.GroupVersionResource]
	lastEnded time.Time
	recording *recording // nil between steps
}

// change is the object that a revision changed.
type change struct {
	kind schema.GroupKind
	name cache.ObjectName
}

// NewTracker returns a Tracker that has seen nothing.
func NewTracker() *Tracker {
	return &Tracker{
		changeAt: map[revision]change{}, running: map[*Run]*queue{}, written: sets.New[schema.GroupVersionResource](),
	}
}

// Busy keeps Settle from returning until done is called. Calling done twice is harmless.
func (t *Tracker) Busy(reason string) (done func()) {
	t.notify(func() { t.work = append(t.work, &reason) })
	return sync.OnceFunc(func() {
		t.notify(func() { t.work = without(t.work, &reason) })
	})
}

// Fail ends every present and future Settle with err, unless one has failed already.
func (t *Tracker) Fail(err error) {
	t.update(func() { t.failure = cmp.Or(t.failure, err) })
}

// update makes a change under the lock, and wakes whoever waits.
func (t *Tracker) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

// notify is update for a change that spoils a proof under way.
func (t *Tracker) notify(change func()) {
	t.update(func() {
		t.epoch++
		change()
	})
}

// await calls busy under the lock after each change, until it gives no reason.
func (t *Tracker) await(ctx context.Context, busy func() (reason string)) error {
	for {
		t.mu.Lock()
		reason, failure := busy(), t.failure
		if t.changed == nil {
			t.changed = make(chan struct{})
		}
		changed := t.changed
		t.mu.Unlock()

		if failure != nil || reason == "" {
			return failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return &busyError{reason: reason, cause: ctx.Err()}
		}
	}
}

type busyError struct {
	reason string
	cause  error
}

func (e *busyError) Error() string { return fmt.Sprintf("not settled: %s: %v", e.reason, e.cause) }
func (e *busyError) Unwrap() error { return e.cause }

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}
