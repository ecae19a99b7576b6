package handlers

import (
	"context"
	"net/url"
	"strings"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/reference"
)

// ErrNotLeader is what Notify returns on a replica whose controllers are not running: one that is not the leader
// yet, or is stopping. Leave the message for the leader.
var ErrNotLeader = reference.ErrNotLeader

// Trigger wakes objects by the id of something outside the cluster. It is a source: give it to WatchesRawSource.
type Trigger reference.Trigger

// NewTrigger indexes the objects of a kind by the outside ids that each has.
func NewTrigger[T client.Object](mgr manager.Manager, kind T, ids func(T) []string) (*Trigger, error) {
	index, err := newIndex(mgr, kind, byFunc("NewTrigger", ids, func(id string) (reference.Pointer, error) {
		return reference.Pointer{Name: nameOf(id)}, nil
	}))
	if err != nil {
		return nil, err
	}
	return (*Trigger)(reference.NewTrigger(index, mgr.Elected())), nil
}

// nameOf lets an id, which may hold slashes, stand as the name of a cluster-scoped target.
func nameOf(id string) string { return url.PathEscape(strings.TrimSpace(id)) }

// Notify enqueues the objects that have the id, and returns how many there are. It is safe from any goroutine.
//
// It returns nil only once the requests are queued, so a message can then be acknowledged. On a replica that is
// not the leader it returns [ErrNotLeader] at once. On the leader it waits for the controller to start.
//
// If every controller that has the trigger comes from this module's builder and sets NeedLeaderElection to false, it
// works on every replica.
func (t *Trigger) Notify(ctx context.Context, id string) (matched int, err error) {
	return (*reference.Trigger)(t).Notify(ctx, nameOf(id))
}

// Start is for the controller to call.
func (t *Trigger) Start(_ context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	(*reference.Trigger)(t).Start(q)
	return nil
}

// String names the trigger in logs.
func (*Trigger) String() string { return "Trigger" }
