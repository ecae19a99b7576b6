package external

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Guard calls a Creator so that each object gets exactly one resource. It is safe for concurrent use.
type Guard[T client.Object] struct {
	settings
	client  client.Client
	live    client.Reader
	events  events.EventRecorder
	kind    schema.GroupVersionKind
	creator Creator[T]
	finder  Finder[T] // may be nil
	memory  memory
}

// NewGuard makes a Guard for objects of a kind. If creator is also a [Finder], it resolves unknown outcomes.
//
// The operator needs get and patch on the kind, and create and patch on events.k8s.io events.
func NewGuard[T client.Object](c cluster.Cluster, kind T, creator Creator[T], opts ...Option) (*Guard[T], error) {
	if object.IsNil(c) || object.IsNil(creator) {
		return nil, errors.New("external: the cluster and the creator must not be nil")
	}
	gvk, err := object.Kind(kind, c.GetScheme())
	if err != nil {
		return nil, fmt.Errorf("external: %w", err)
	}
	g := &Guard[T]{
		settings: settings{lag: 30 * time.Second}, kind: gvk, creator: creator,
		client: c.GetClient(), live: c.GetAPIReader(), events: c.GetEventRecorder("quietwatch"),
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&g.settings)
		}
	}
	if g.lag < 0 {
		return nil, fmt.Errorf("external: the visibility lag of %s is negative", g.lag)
	}
	if g.finder, _ = creator.(Finder[T]); g.finder == nil && hasFind(reflect.TypeOf(creator)) {
		return nil, fmt.Errorf("external: %T has a Find method but is no Finder (it must be "+
			"Find(context.Context, %T, string) (string, bool, error); if it has a pointer receiver, pass a pointer)",
			creator, kind)
	}
	return g, nil
}

func hasFind(t reflect.Type) bool {
	_, onValue := t.MethodByName("Find")
	_, onPointer := reflect.PointerTo(t).MethodByName("Find")
	return onValue || onPointer
}

// Create returns the id of obj's resource, and creates that if there is none. Call it in each reconcile.
// If it returns an error, return that from the reconcile. It may be a failure, a pacing.Waiting or [ErrOutcomeUnknown].
//
// It writes annotations, and updates obj's metadata to match. Add your finalizer first. For an object that is being
// deleted it starts no new attempt, and returns "" and nil once it is sure that there is no resource.
func (g *Guard[T]) Create(ctx context.Context, obj T) (id string, err error) {
	if object.IsNil(obj) || obj.GetUID() == "" || obj.GetResourceVersion() == "" {
		return "", errors.New("external: the object must be one that was read from the cluster")
	}
	n, giveBack := g.memory.borrow(obj)
	defer giveBack()
	return g.create(ctx, obj, n)
}

func (g *Guard[T]) create(ctx context.Context, obj T, n *notes) (string, error) {
	if n.outcome != nil {
		if err := g.store(ctx, obj, n); err != nil && n.failure != nil {
			return "", retried(errors.Join(n.failure.err, err))
		} else if err != nil {
			return "", err
		}
	}
	stored := recordOf(obj)
	if name := stored.complete().name; name != "" {
		if err := g.confirmName(ctx, obj, n, stored); err != nil {
			return "", err
		}
		if n.failure, n.reported, n.repeatable = nil, "", ""; n.absent.id != name {
			n.resetAbsence()
		}
		return g.settled(obj, n, name)
	}
	if err := n.failure.holdsBack(ctx, obj); err != nil {
		return "", err
	}
	if stored.attempt == "" {
		return g.begin(ctx, obj, n)
	}
	// The cache may not hold the outcome yet.
	asked := time.Now()
	live, err := g.read(ctx, obj)
	switch {
	case err != nil:
		return "", err
	case live.GetResourceVersion() == obj.GetResourceVersion() && recordOf(live) == stored:
		return g.resolve(ctx, obj, n, permit{attempt: stored.attempt, asked: asked})
	case recordOf(live).name != "" && !recordOf(live).claimed():
		copyRecord(obj, live)
		return g.settled(obj, n, recordOf(live).name)
	}
	resource := schema.GroupResource{Group: g.kind.Group, Resource: g.kind.Kind}
	return "", apierrors.NewConflict(resource, obj.GetName(), errors.New("it has changed since it was read"))
}
