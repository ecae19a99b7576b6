package external

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/pacing"
)

// NewReconciler returns a reconciler that gives each object of the kind one outside resource, and keeps its Ready
// and Synced conditions. It returns pacing.Waiting until the resource is ready, and then asks for no requeue:
// drift polls and triggers are the builder's.
//
// An object that arrives with an external name adopts that resource. Deleting an object deletes a resource that it
// created and leaves one that it adopted, unless its deletion policy says otherwise. A resource that it created and
// that has been missing for the visibility lag is created again.
//
// Use this module's builder, whose rules always pass changes of the annotations, and which lets any other event end the
// pause after a failed Create. Beside what [NewGuard] needs, the operator needs patch on the kind's status.
func NewReconciler[T Object](
	c cluster.Cluster, kind T, outside Client[T], opts ...Option,
) (reconcile.Reconciler, error) {
	guard, err := NewGuard[T](c, kind, outside, opts...)
	if err != nil {
		return nil, err
	}
	return &reconciler[T]{Guard: guard, empty: object.Empty(kind), outside: outside}, nil
}

type reconciler[T Object] struct {
	*Guard[T]
	empty   T
	outside Client[T]
}

func (r *reconciler[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	obj := object.Empty(r.empty)
	err := r.client.Get(ctx, request.NamespacedName, obj)
	if err == nil && obj.GetDeletionTimestamp() != nil {
		obj, err = r.read(ctx, obj) // A stale policy or name must not decide what is deleted.
	}
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	n, giveBack := r.memory.borrow(obj)
	defer giveBack()

	before, held := obj.DeepCopyObject().(T), slices.Contains(obj.GetFinalizers(), Finalizer)
	switch {
	case obj.GetDeletionTimestamp() != nil && !held:
		return reconcile.Result{}, nil
	case obj.GetDeletionTimestamp() != nil:
		if err = r.finalize(ctx, obj, n); err == nil {
			*n = notes{}
			return reconcile.Result{}, client.IgnoreNotFound(setFinalizer(ctx, r.client, obj, false))
		}
	default:
		if !held {
			if err := setFinalizer(ctx, r.client, obj, true); err != nil {
				return reconcile.Result{}, err
			}
		}
		err = r.converge(ctx, obj, n)
	}
	return r.conclude(ctx, before, obj, err)
}

// conclude writes the status, and turns what the run came to into a result.
func (r *reconciler[T]) conclude(ctx context.Context, before, obj T, err error) (reconcile.Result, error) {
	// The lock of an earlier write was lost: obj is stale, and nothing is wrong with its resource.
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	var pause paused
	held := errors.As(err, &pause) && !errors.Is(err, reconcile.TerminalError(nil))
	if compare.Status.Differs(before, obj) {
		before.SetResourceVersion(obj.GetResourceVersion())
		before.SetAnnotations(obj.GetAnnotations())
		before.SetFinalizers(obj.GetFinalizers())
		before.SetManagedFields(obj.GetManagedFields())
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		// Within a pause, the cache may lack the status that the failed reconcile wrote.
		if failed := r.client.Status().Patch(ctx, obj, patch); failed != nil && (!held || !apierrors.IsConflict(failed)) {
			failed = fmt.Errorf("writing the status subresource: %w", failed)
			if err == nil || pacing.IsWaiting(err) {
				return reconcile.Result{}, failed
			}
			return reconcile.Result{}, retried(errors.Join(err, failed))
		}
	}
	// Failing again would double the controller's backoff for each event that the annotations cause.
	if held && pause.left > 0 {
		return reconcile.Result{RequeueAfter: pause.left}, nil
	}
	if errors.Is(err, ErrOutcomeUnknown) {
		err = reconcile.TerminalError(err)
	}
	return reconcile.Result{}, err
}

func (r *reconciler[T]) converge(ctx context.Context, obj T, n *notes) error {
	id, err := r.create(ctx, obj, n)
	if err != nil {
		setUnready(obj, reasonCreating, "")
		return unsynced(obj, reasonCreateFailed, err)
	}
	seen, absent, err := r.observe(ctx, obj, n, id)
	if err == nil && seen.Exists && !seen.UpToDate {
		pacing.NoteWork(ctx)
		if err := r.outside.Update(ctx, obj, id); err != nil {
			setAvailable(obj, seen)
			return unsynced(obj, reasonUpdateFailed, outside("updating the outside resource", err))
		}
		seen, absent, err = r.observe(ctx, obj, n, id)
	}
	switch {
	case err != nil:
		return unsynced(obj, reasonObserveFailed, err)
	case !seen.Exists:
		return r.missing(ctx, obj, n, id, absent)
	}
	if stored := recordOf(obj); stored.claimed() {
		if err := write(ctx, r.client, obj, stored.complete()); err != nil {
			return err
		}
	}
	if setAvailable(obj, seen); !seen.UpToDate {
		return unsynced(obj, reasonUpdating, pacing.Waiting("the outside resource %q is being updated", id))
	}
	if setSynced(obj); !seen.Ready {
		return pacing.Waiting("the outside resource %q is not ready", id)
	}
	return nil
}

// observe also returns how long the resource had been out of sight before this look.
func (r *reconciler[T]) observe(ctx context.Context, obj T, n *notes, id string) (Observation, time.Duration, error) {
	began := time.Now()
	seen, err := r.outside.Observe(ctx, obj, id)
	switch {
	case err != nil:
		n.resetAbsence()
		return seen, 0, outside("observing the outside resource", err)
	case seen.Exists:
		n.resetAbsence()
		return seen, 0, nil
	}
	return seen, max(n.absentFor(obj, id)-time.Since(began), 0), nil
}

func (r *reconciler[T]) missing(ctx context.Context, obj T, n *notes, id string, absent time.Duration) error {
	var err error
	switch {
	case recordOf(obj).adopted(): // Or named by a person and never seen, as after a slip of the finger.
		err = pacing.Waiting("the outside resource %q, which the annotation %s names, does not exist",
			id, ExternalNameAnnotation)
	case absent < r.lag || absent == 0:
		err = pacing.Waiting("the outside resource %q is not visible; it will be created again if that lasts for %s",
			id, r.lag)
	default:
		if err := write(ctx, r.client, obj, record{}); err != nil {
			return err
		}
		n.resetAbsence()
		r.warn(ctx, obj, "Vanished", fmt.Sprintf("The outside resource %q is gone, and is created again", id))
		return r.converge(ctx, obj, n)
	}
	setUnready(obj, reasonNotFound, err.Error())
	return unsynced(obj, reasonNotFound, err)
}
