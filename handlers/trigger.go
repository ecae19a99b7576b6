package handlers

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/reference"
)

// ErrNotLeader is what Notify returns on a replica whose controllers are not running: one that is not the leader
// yet, or is stopping. Leave the message for the leader.
var ErrNotLeader = errors.New("this replica is not the leader")

// Trigger wakes objects by the id of something outside the cluster. It is a source: give it to WatchesRawSource.
type Trigger struct {
	index   *reference.Index
	elected <-chan struct{}
	started chan struct{} // closed with the first queue

	mu     sync.RWMutex
	queues []enqueue.Queue
}

// NewTrigger indexes the objects of a kind by the outside ids that each has.
func NewTrigger[T client.Object](mgr manager.Manager, kind T, ids func(T) []string) (*Trigger, error) {
	index, err := newIndex(mgr, kind, byFunc("NewTrigger", ids, func(id string) (reference.Pointer, error) {
		return reference.Pointer{Name: nameOf(id)}, nil
	}))
	if err != nil {
		return nil, err
	}
	return &Trigger{index: index, elected: mgr.Elected(), started: make(chan struct{})}, nil
}

// nameOf lets an id, which may hold slashes, stand as the name of a cluster-scoped target.
func nameOf(id string) string { return url.PathEscape(strings.TrimSpace(id)) }

// Notify enqueues the objects that have the id, and returns how many there are. It is safe from any goroutine.
//
// It returns nil only once the requests are queued, so a message can then be acknowledged. On a replica that is
// not the leader it returns [ErrNotLeader] at once. On the leader it waits for the controller to start.
func (t *Trigger) Notify(ctx context.Context, id string) (matched int, err error) {
	select {
	case <-t.elected:
	default:
		return 0, ErrNotLeader
	}
	select {
	case <-t.started:
	case <-ctx.Done():
		return 0, fmt.Errorf("no controller has started the trigger (give it to WatchesRawSource): %w", ctx.Err())
	}
	objects, err := t.index.Referrers(ctx, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: nameOf(id)}})
	if err != nil {
		return 0, err
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, q := range t.queues {
		for _, request := range enqueue.Requests(objects) {
			q.Add(request)
		}
		if q.ShuttingDown() { // It drops what it is given.
			return 0, ErrNotLeader
		}
	}
	return len(objects), nil
}

// Start is for the controller to call.
func (t *Trigger) Start(_ context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues = append(t.queues, q); len(t.queues) == 1 {
		close(t.started)
	}
	return nil
}

// String names the trigger in logs.
func (*Trigger) String() string { return "Trigger" }
