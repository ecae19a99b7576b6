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

// ErrNotLeader is returned by [Trigger.Notify] on a replica whose controllers are not running, because it is not the
// leader yet or is stopping. Do not acknowledge the message, so that the leader can handle it.
var ErrNotLeader = reference.ErrNotLeader

// Trigger wakes objects by the id of a resource outside the cluster. Create one with [NewTrigger], pass it to
// WatchesRawSource, and call [Trigger.Notify] when the resource changes. The zero value cannot be used.
type Trigger reference.Trigger

// NewTrigger returns a Trigger for the objects of a kind. It indexes each object by the external ids that ids returns
// for it. The API server must already serve the kind.
func NewTrigger[T client.Object](mgr manager.Manager, kind T, ids func(T) []string) (*Trigger, error) {
	index, err := newIndex(mgr, kind, byFunc("NewTrigger", ids, func(id string) (reference.Pointer, error) {
		return reference.Pointer{Name: nameOf(id)}, nil
	}))
	if err != nil {
		return nil, err
	}
	return (*Trigger)(reference.NewTrigger(index, mgr.Elected())), nil
}

// nameOf turns an id, which may contain slashes, into the name of a cluster-scoped target.
func nameOf(id string) string { return url.PathEscape(strings.TrimSpace(id)) }

// Notify enqueues the cached objects that have the id, and returns how many there are. You may call it from any
// goroutine.
//
// It returns a nil error only after the requests are queued, so you can then acknowledge the message that reported the
// change. On a replica that is not the leader, it returns [ErrNotLeader] immediately. On the leader, it waits for the
// controller to start.
//
// Notify works on every replica if all the controllers that use the trigger come from this module's builder and set
// NeedLeaderElection to false.
func (t *Trigger) Notify(ctx context.Context, id string) (matched int, err error) {
	return (*reference.Trigger)(t).Notify(ctx, nameOf(id))
}

// Start implements source.Source. The controller calls it, so you do not need to.
func (t *Trigger) Start(_ context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	(*reference.Trigger)(t).Start(q)
	return nil
}

// String returns the name of the trigger in logs.
func (*Trigger) String() string { return "Trigger" }
