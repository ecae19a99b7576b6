package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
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
// pause after a failed Create. The operator needs the permissions that [NewGuard] names.
func NewReconciler[T Object](
	c cluster.Cluster, kind T, outside Client[T], opts ...Option,
) (reconcile.Reconciler, error) {
	guard, err := NewGuard[T](c, kind, outside, opts...)
	if err != nil {
		return nil, err
	}
	guard.keepsConditions = true
	return &reconciler[T]{Guard: guard, empty: object.Empty(kind)}, nil
}

type reconciler[T Object] struct {
	*Guard[T]
	empty T
}

// pass is one reconcile of an object.
type pass[T Object] struct {
	*visit[T]
	before T // obj as it was read
}

func (r *reconciler[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	obj, asked := object.Empty(r.empty), time.Time{}
	err := r.client.Get(ctx, request.NamespacedName, obj)
	if err == nil && object.Terminating(obj) { // A stale policy or name must not decide what is deleted.
		obj, asked = object.Empty(r.empty), time.Now()
		err = r.reader.Get(ctx, request.NamespacedName, obj)
	}
	departed := func(uid types.UID, n *notes) { r.reportDeparture(ctx, request.NamespacedName, uid, n) }
	if apierrors.IsNotFound(err) {
		_, giveBack := r.memory.borrow(request.NamespacedName, nil, departed)
		giveBack()
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	n, giveBack := r.memory.borrow(request.NamespacedName, obj, departed)
	defer giveBack()

	p := pass[T]{r.visit(obj, n), obj.DeepCopyObject().(T)}
	p.stored, p.asked = p.before.DeepCopyObject().(T), asked
	if object.Terminating(obj) {
		return p.end(ctx)
	}
	delay, err := p.hold(ctx)
	if err == nil {
		err = p.catchUp(ctx)
	}
	switch {
	case err != nil && p.failure == nil: // It says nothing of the resource.
		return reconcile.Result{}, client.IgnoreNotFound(err)
	case err != nil:
		p.setUnready(obj, ReasonCreating, "")
		err = p.unsynced(obj, ReasonCreateFailed, err)
	case delay > 0 && p.name == "":
		return reconcile.Result{RequeueAfter: delay}, nil
	default:
		err = p.checkPolicy(ctx, p.converge(ctx))
	}
	result, err := p.conclude(ctx, err)
	if err == nil && delay > 0 {
		result.RequeueAfter = delay
	}
	return result, err
}

// conclude writes the status, and turns what the reconcile came to into a result.
func (p pass[T]) conclude(ctx context.Context, err error) (reconcile.Result, error) {
	// The lock of an earlier write was lost: obj is stale, and nothing is wrong with its resource.
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	var pause paused
	held := errors.As(err, &pause) && !errors.Is(err, reconcile.TerminalError(nil))
	before, obj := p.before, p.obj
	// The conditions never stand without the record, because they would then be taken for the signs of a lost one.
	if p.setBackup(obj, p.backup); p.saves {
		p.setBackup(before, p.basis)
		p.setBackup(obj, p.basis)
	}
	if compare.Status.Differs(before, obj) {
		before.SetResourceVersion(obj.GetResourceVersion())
		before.SetAnnotations(obj.GetAnnotations())
		before.SetFinalizers(obj.GetFinalizers())
		before.SetManagedFields(obj.GetManagedFields())
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		// Within a pause, the cache may lack the status that the failed reconcile wrote.
		if failed := p.client.Status().Patch(ctx, obj, patch); failed != nil && (!held || !apierrors.IsConflict(failed)) {
			failed = fmt.Errorf("writing the status subresource: %w", failed)
			if err == nil || pacing.IsWaiting(err) {
				return reconcile.Result{}, failed
			}
			return reconcile.Result{}, retried(errors.Join(err, failed))
		}
	}
	// Failing again would double the controller's backoff for each event that the record causes.
	if held && pause.left > 0 {
		return reconcile.Result{RequeueAfter: pause.left}, nil
	}
	if errors.Is(err, ErrOutcomeUnknown) {
		err = reconcile.TerminalError(err)
	}
	return reconcile.Result{}, err
}

func (p pass[T]) converge(ctx context.Context) error {
	obj := p.obj
	id, err := p.create(ctx)
	if err != nil {
		p.setUnready(obj, ReasonCreating, "")
		return p.unsynced(obj, ReasonCreateFailed, err)
	}
	seen, absent, err := p.observe(ctx, id)
	if err == nil && seen.Exists && !seen.UpToDate {
		pacing.NoteWork(ctx)
		if err := p.outside.Update(ctx, obj, id); err != nil {
			p.setAvailable(obj, seen)
			return p.unsynced(obj, ReasonUpdateFailed, outside("updating the outside resource", err))
		}
		seen, absent, err = p.observe(ctx, id)
	}
	switch {
	case err != nil:
		return p.unsynced(obj, ReasonObserveFailed, err)
	case !seen.Exists:
		return p.missing(ctx, id, absent)
	}
	if p.claimed() {
		if err := p.write(ctx, p.confirmed()); err != nil {
			return err
		}
	}
	p.setAvailable(obj, seen)
	if err := p.collect(ctx); err != nil {
		return p.unsynced(obj, ReasonDeleteFailed, err)
	}
	if !seen.UpToDate {
		return p.unsynced(obj, ReasonUpdating, pacing.Waiting("the outside resource %q is being updated", id))
	}
	if p.setSynced(obj); !seen.Ready {
		return pacing.Waiting("the outside resource %q is not ready", id)
	}
	return nil
}

// observe also returns how long the resource had been out of sight before this look.
func (p pass[T]) observe(ctx context.Context, id string) (Observation, time.Duration, error) {
	began := time.Now()
	seen, err := p.outside.Observe(ctx, p.obj, id)
	switch {
	case err != nil:
		p.resetAbsence()
		return seen, 0, outside("observing the outside resource", err)
	case seen.Exists:
		p.resetAbsence()
		p.unseen = ""
		return seen, 0, nil
	}
	return seen, max(p.absentFor(id)-time.Since(began), 0), nil
}

func (p pass[T]) missing(ctx context.Context, id string, absent time.Duration) error {
	var err error
	switch {
	case p.adopted(): // Or named by a person and never seen, as after a slip of the finger.
		err = pacing.Waiting("the outside resource %q, which the annotation %s names, does not exist", id, p.nameKey)
	case absent < p.lag || absent == 0 || p.holding == withheld:
		err = pacing.Waiting("the outside resource %q is not visible; it will be created again if that lasts for %s",
			id, p.lag)
	default:
		next := p.with(record{})
		if p.unseen == p.attempt { // It may only be slow. One that has been in use must never be deleted as late.
			next = next.givingUp(p.attempt)
		}
		if err := p.replace(ctx, next); err != nil {
			return err
		}
		p.resetAbsence()
		p.warn(ctx, eventVanished, fmt.Sprintf("The outside resource %q is gone, and is created again", id))
		return p.converge(ctx)
	}
	p.setUnready(p.obj, ReasonNotFound, err.Error())
	return p.unsynced(p.obj, ReasonNotFound, err)
}
