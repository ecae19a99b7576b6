package external

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/pacing"
)

// Guard calls a [Creator] so that each object gets exactly one resource. It is safe for concurrent use.
//
// If T is an [Object], the guard keeps a copy of its record in a condition, which survives the loss of the annotations.
// On any other type, that copy is only in memory, which has [limits].
//
// [limits]: https://github.com/quietwatch/quietwatch/blob/main/docs/external.md#limits
type Guard[T client.Object] struct {
	settings
	format
	client client.Client
	reader client.Reader
	events events.EventRecorder
	kind   schema.GroupVersionKind

	creator Creator[T]
	finder  Finder[T] // may be nil
	outside Client[T] // likewise

	hasStatus       bool // T is an Object
	keepsConditions bool // it is part of a reconciler
	memory          memory
}

// NewGuard makes a Guard for objects of a kind. If creator is also a [Finder], it resolves unknown outcomes. If it is a
// [Client] too, the guard deletes a resource that appears after its attempt was given up.
//
// The operator needs get and patch on the kind, and create and patch on events.k8s.io events. If T is an [Object], it
// also needs patch on the kind's status.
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
		client: c.GetClient(), reader: c.GetAPIReader(), events: c.GetEventRecorder("quietwatch"),
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&g.settings)
		}
	}
	if g.lag < 0 {
		return nil, fmt.Errorf("external: the visibility lag of %s is negative", g.lag)
	}
	g.outside, _ = creator.(Client[T])
	_, g.hasStatus = client.Object(kind).(Object)
	if g.finder, _ = creator.(Finder[T]); g.finder == nil && hasFind(reflect.TypeOf(creator)) {
		return nil, fmt.Errorf("external: %T has a Find method but is no Finder (it must be "+
			"Find(context.Context, %T, string) (string, bool, error); if it has a pointer receiver, pass a pointer)",
			creator, kind)
	}
	if g.format, err = formatFor(g.recordName); err == nil && !g.shared {
		err = reserve(g.reader, gvk.GroupKind(), g.recordName)
	}
	if err != nil {
		return nil, fmt.Errorf("external: %w", err)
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
// It writes annotations and a condition, and updates obj to match. Add your finalizer first. For an object that is
// being deleted it starts no new attempt, and returns "" and nil once it is sure that there is no resource.
func (g *Guard[T]) Create(ctx context.Context, obj T) (id string, err error) {
	v, done, err := g.open(ctx, obj)
	defer done()
	if err == nil {
		err = v.catchUp(ctx)
	}
	if err != nil {
		return "", err
	}
	if id, err = v.create(ctx); err != nil {
		return id, err
	}
	switch err := v.collect(ctx); {
	case !object.Terminating(obj):
		if err != nil && !pacing.IsWaiting(err) && !apierrors.IsConflict(err) { // The caller's own work can go on.
			log.FromContext(ctx).Error(err, "Could not deal with an attempt that was given up; the next call tries again")
		}
	case err != nil:
		return "", err
	default:
		v.leave(ctx, v.unfound())
		v.finished = true
	}
	return id, nil
}

// Forget removes the record of obj's resource, so that the next Create makes another. Call it when the resource has
// vanished. It fails with a conflict if obj is stale.
func (g *Guard[T]) Forget(ctx context.Context, obj T) error {
	v, done, err := g.open(ctx, obj)
	defer done()
	if err == nil {
		err = v.catchUp(ctx)
	}
	switch {
	case err != nil:
		return err
	case v.stale():
		return v.conflict()
	}
	return v.write(ctx, record{})
}

func (g *Guard[T]) open(ctx context.Context, obj T) (_ *visit[T], done func(), _ error) {
	if object.IsNil(obj) || obj.GetUID() == "" || obj.GetResourceVersion() == "" {
		return nil, func() {}, errors.New("external: the object must be one that was read from the cluster")
	}
	n, giveBack := g.memory.borrow(client.ObjectKeyFromObject(obj), obj, func(types.UID, *notes) {})
	return g.visit(obj, n), giveBack, nil
}
