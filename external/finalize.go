package external

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/report"
	"github.com/quietwatch/quietwatch/pacing"
)

// policy returns the deletion policy in lower case, or "".
func (v *visit[T]) policy() string {
	if policy := v.annotatedPolicy(v.stored); policy != "" || !v.orphan {
		return policy
	}
	return policyOrphan
}

func (v *visit[T]) policyError() error {
	if policy := v.policy(); policy != "" && policy != policyDelete && policy != policyOrphan {
		return fmt.Errorf("the annotation %s is %.60q, but must be delete or orphan. The object cannot be deleted until "+
			"that is corrected", v.policyKey, policy)
	}
	return nil
}

// checkPolicy reports a bad policy long before the deletion. It passes on the result of the reconcile.
func (p pass[T]) checkPolicy(ctx context.Context, result error) error {
	err := p.policyError()
	if err == nil {
		p.badPolicy = ""
		return result
	}
	if p.badPolicy != err.Error() {
		p.badPolicy = err.Error()
		p.warn(ctx, ReasonInvalidDeletionPolicy, err.Error())
	}
	if meta.IsStatusConditionTrue(p.obj.GetConditions(), p.syncedType) {
		// The time of the transition must be that of the stored condition, or each reconcile would write.
		conditions := slices.Clone(p.obj.GetConditions())
		if earlier := conditionOf(p.before, p.syncedType); earlier != nil {
			*meta.FindStatusCondition(conditions, p.syncedType) = *earlier
		}
		p.obj.SetConditions(conditions)
		_ = p.unsynced(p.obj, ReasonInvalidDeletionPolicy, err)
	}
	return result
}

// end is the reconcile of an object that is being deleted.
func (p pass[T]) end(ctx context.Context) (reconcile.Result, error) {
	// If the finalizer went with the annotations, another one may still give time to delete the resource.
	if !p.held() && (p.finished || !p.lost) {
		return reconcile.Result{}, nil
	}
	if !p.held() {
		p.holding = withheld // The missing annotations remain the sign that it has not been dealt with.
	}
	if err := p.finalize(ctx); err != nil {
		return p.conclude(ctx, err)
	}
	if p.finished = true; !p.held() {
		return reconcile.Result{}, nil
	}
	if p.stale() {
		return reconcile.Result{}, p.conflict()
	}
	return reconcile.Result{}, client.IgnoreNotFound(p.release(ctx))
}

// finalize returns nil once the object may go.
func (p pass[T]) finalize(ctx context.Context) error {
	p.setUnready(p.obj, ReasonDeleting, "")
	if err := p.catchUp(ctx); err != nil {
		return p.unsynced(p.obj, ReasonDeleteFailed, err)
	}
	if err := p.policyError(); err != nil {
		return reconcile.TerminalError(p.unsynced(p.obj, ReasonInvalidDeletionPolicy, err))
	}
	id, policy := p.name, p.policy()
	if policy != policyOrphan { // To leave a resource, nothing need be asked of the cloud.
		var err error
		if id, err = p.create(ctx); err == nil {
			err = p.collect(ctx)
		}
		if err != nil {
			return p.unsynced(p.obj, ReasonDeleteFailed, err)
		}
	}
	stored := p.confirmed()
	if annotation(p.stored, p.attemptKey) == "" && !p.lost && annotation(p.stored, p.createdKey) != id {
		stored.created = annotation(p.stored, p.createdKey) // A person has removed the attempt, and given another name.
	}
	var left []string
	if id != "" && policy != policyOrphan && (policy == policyDelete || !stored.adopted()) {
		if err := p.remove(ctx, id, stored.adopted()); err != nil {
			return p.unsynced(p.obj, ReasonDeleteFailed, err)
		}
		if p.deleted != id {
			left = append(left, fmt.Sprintf("the outside resource %q if that exists, which it did not see", id))
		}
	} else if id != "" && policy == policyOrphan {
		left = append(left, fmt.Sprintf("the outside resource %q, because its deletion policy is orphan", id))
	} else if id != "" {
		left = append(left, fmt.Sprintf("the outside resource %q, which it had only adopted", id))
	}
	if stored.created != "" && stored.adopted() {
		left = append(left, fmt.Sprintf("the outside resource %q, which it created earlier", stored.created))
	}
	p.leave(ctx, append(left, p.unfound()...))
	return nil
}

// remove returns nil once the resource is gone.
func (p pass[T]) remove(ctx context.Context, id string, adopted bool) error {
	seen, absent, err := p.observe(ctx, id)
	if err == nil && seen.Exists {
		pacing.NoteWork(ctx)
		if err := p.outside.Delete(ctx, p.obj, id); err != nil {
			return retried(outside("deleting the outside resource", err))
		}
		p.deleted = id
		seen, absent, err = p.observe(ctx, id)
	}
	switch {
	case err != nil:
		return retried(err)
	case seen.Exists:
		return pacing.Waiting("the outside resource %q is being deleted", id)
	case p.deleted != id && !adopted && absent < p.lag:
		return pacing.Waiting("the outside resource %q is not visible; it may be too new, so the object waits for %s",
			id, p.lag)
	}
	return nil
}

// leave reports all that is left in one event, since the recorder would merge two.
func (v *visit[T]) leave(ctx context.Context, left []string) {
	if len(left) > 0 && !v.finished {
		note := "The object is being deleted, and leaves " + strings.Join(left, ", and ")
		report.Event{Type: corev1.EventTypeNormal, Reason: eventLeft, Action: "Delete", Note: note}.Send(ctx, v.events, v.obj)
	}
}

// reportDeparture is for an object that has gone. If it had lost its finalizer, only the notes still name its resource.
func (r *reconciler[T]) reportDeparture(ctx context.Context, key client.ObjectKey, uid types.UID, n *notes) {
	if n.finished || n.known == nil {
		return
	}
	obj := object.Empty(r.empty)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	obj.SetUID(uid)
	v := &visit[T]{Guard: r.Guard, notes: n, obj: obj, backup: *n.known}
	left := v.unfound()
	if v.name != "" && v.name != n.deleted {
		left = append(left, fmt.Sprintf("the outside resource %q", v.name))
	}
	if len(left) > 0 {
		v.warn(ctx, eventOrphaned, "The object has gone, or left this operator's cache, before this process finalized it. "+
			"It may leave "+strings.Join(left, ", and "))
	}
}
