package external

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/report"
	"github.com/quietwatch/quietwatch/pacing"
)

// finalize returns nil once the object may go.
func (r *reconciler[T]) finalize(ctx context.Context, obj T, n *notes) error {
	setUnready(obj, reasonDeleting, "")
	policy := strings.ToLower(annotation(obj, DeletionPolicyAnnotation))
	if policy != "" && policy != "delete" && policy != "orphan" {
		return unsynced(obj, reasonInvalidPolicy, reconcile.TerminalError(
			fmt.Errorf("the annotation %s must be delete or orphan", DeletionPolicyAnnotation)))
	}
	id := recordOf(obj).complete().name
	if attempt := recordOf(obj).attempt; policy == "orphan" && n.outcome == nil && id == "" && attempt != "" {
		r.leave(ctx, obj, "whatever the attempt "+attempt+" created")
		return nil
	}
	if policy != "orphan" || n.outcome != nil { // To leave a resource, nothing need be asked of the cloud.
		var err error
		if id, err = r.create(ctx, obj, n); err != nil {
			return unsynced(obj, reasonDeleteFailed, err)
		}
	}
	stored := recordOf(obj).complete()
	if annotation(obj, CreateAttemptAnnotation) == "" && annotation(obj, createdAnnotation) != id {
		stored.created = annotation(obj, createdAnnotation) // A person has removed the attempt, and given another name.
	}
	var left []string // In one event, since the recorder would merge two.
	if id != "" && policy != "orphan" && (policy == "delete" || !stored.adopted()) {
		if err := r.remove(ctx, obj, n, id, stored.adopted()); err != nil {
			return unsynced(obj, reasonDeleteFailed, err)
		}
		if n.deleted != id {
			left = append(left, fmt.Sprintf("the outside resource %q if that exists, which it did not see", id))
		}
	} else if id != "" {
		left = append(left, fmt.Sprintf("the outside resource %q", id))
	}
	if stored.created != "" && stored.adopted() {
		left = append(left, fmt.Sprintf("the outside resource %q, which it created earlier", stored.created))
	}
	if len(left) > 0 {
		r.leave(ctx, obj, strings.Join(left, ", and "))
	}
	return nil
}

// remove returns nil once the resource is gone.
func (r *reconciler[T]) remove(ctx context.Context, obj T, n *notes, id string, adopted bool) error {
	seen, absent, err := r.observe(ctx, obj, n, id)
	if err == nil && seen.Exists {
		pacing.NoteWork(ctx)
		if err := r.outside.Delete(ctx, obj, id); err != nil {
			return retried(outside("deleting the outside resource", err))
		}
		n.deleted = id
		seen, absent, err = r.observe(ctx, obj, n, id)
	}
	switch {
	case err != nil:
		return retried(err)
	case seen.Exists:
		return pacing.Waiting("the outside resource %q is being deleted", id)
	case n.deleted != id && !adopted && absent < r.lag:
		return pacing.Waiting("the outside resource %q is not visible; it may be too new, so the object waits for %s",
			id, r.lag)
	}
	return nil
}

func (r *reconciler[T]) leave(ctx context.Context, obj T, what string) {
	note := "The object is being deleted, and leaves " + what
	event := report.Event{Type: corev1.EventTypeNormal, Reason: "ResourceLeft", Action: "Delete", Note: note}
	event.Send(ctx, r.events, obj)
}
