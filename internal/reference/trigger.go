package reference

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
)

// ErrNotLeader is handlers.ErrNotLeader.
var ErrNotLeader = errors.New("this replica is not the leader")

// Trigger is what handlers.Trigger holds.
type Trigger struct {
	index   *Index
	elected <-chan struct{}
	started chan struct{} // closed with the first queue

	mu     sync.RWMutex
	queues []enqueue.Queue
	// These count the builder's controllers that have the trigger. Those of another builder are unknown.
	onEveryReplica, onLeader int
}

// NewTrigger makes a Trigger that finds objects by the index.
func NewTrigger(index *Index, elected <-chan struct{}) *Trigger {
	return &Trigger{index: index, elected: elected, started: make(chan struct{})}
}

// TriggerOf returns the Trigger behind a source, or nil. The public type is defined over this one, and is in a package
// that imports this.
func TriggerOf(src source.Source) *Trigger {
	own := reflect.TypeFor[*Trigger]()
	if v := reflect.ValueOf(src); v.IsValid() && v.CanConvert(own) {
		return v.Convert(own).Interface().(*Trigger)
	}
	return nil
}

// Announce says that a controller will start the trigger.
func (t *Trigger) Announce(needsLeaderElection bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if needsLeaderElection {
		t.onLeader++
	} else {
		t.onEveryReplica++
	}
}

// Start adds a controller's queue.
func (t *Trigger) Start(q enqueue.Queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues = append(t.queues, q); len(t.queues) == 1 {
		close(t.started)
	}
}

// working returns the queues, and whether this replica processes all of them. A standby that warms up has queues too.
func (t *Trigger) working() ([]enqueue.Queue, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	select {
	case <-t.elected:
		return t.queues, true
	default:
		return t.queues, t.onLeader == 0 && t.onEveryReplica >= max(len(t.queues), 1)
	}
}

// Notify enqueues the referrers of the cluster-scoped name, and returns how many there are.
func (t *Trigger) Notify(ctx context.Context, name string) (matched int, err error) {
	if _, ok := t.working(); !ok {
		return 0, ErrNotLeader
	}
	select {
	case <-t.started:
	case <-ctx.Done():
		return 0, fmt.Errorf("no controller has started the trigger (pass it to WatchesRawSource): %w", ctx.Err())
	}
	objects, err := t.index.Referrers(ctx, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}})
	if err != nil {
		return 0, err
	}
	queues, ok := t.working()
	for _, q := range queues {
		for _, request := range enqueue.Requests(objects) {
			q.Add(request)
		}
		ok = ok && !q.ShuttingDown() // A queue that is shutting down drops new requests.
	}
	if !ok {
		return 0, ErrNotLeader
	}
	return len(objects), nil
}
