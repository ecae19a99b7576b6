package external

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/report"
)

// visit is one reconcile of an object, or one call of a Guard.
type visit[T client.Object] struct {
	*Guard[T]
	*notes
	obj     T    // the caller's, in which it may have changes of its own
	unaware bool // obj came with no trace of a record

	stored T         // obj, until the API server has shown the object
	asked  time.Time // when it was last asked to, or zero

	backup        // what is true of stored
	basis  backup // the copy from which that follows
	lost   bool   // the annotations do not follow the basis
	saves  bool   // the status holds the basis

	holding    holding
	asksPerson bool // so the annotations, which a person edits, are restored once more
}

func (g *Guard[T]) visit(obj T, n *notes) *visit[T] {
	v := &visit[T]{Guard: g, notes: n, obj: obj, stored: obj}
	_, found := g.saved(obj)
	v.unaware = found != present && g.blank(obj)
	v.load()
	return v
}

// load works out the record. The annotations decide while they follow the backup, since people edit them. Otherwise
// the backup decides.
func (v *visit[T]) load() {
	obj := v.stored
	saved, found := v.saved(obj)
	now := v.annotated(obj)
	v.basis, v.lost, v.saves = backup{}, false, false
	switch {
	case found == present && (v.known == nil || saved.serial >= v.known.serial):
		v.basis, v.lost, v.saves = saved, !v.follows(obj, saved.record), true
	case v.known != nil:
		// A write without a lock can take the status back. But the memory may be behind another replica's annotations.
		others := now.attempt != "" || annotation(obj, v.markerKey) != "" && annotation(obj, v.attemptKey) == ""
		v.basis, v.lost = *v.known, !others && !v.follows(obj, v.known.record)
	case !v.blank(obj):
	case found == inherited:
		now.name = saved.name
	case found == unreadable || v.keepsConditions && v.showsAttempt(obj):
		now.attempt = untraceableAttempt(obj)
	}

	policy := v.annotatedPolicy(obj)
	if v.backup = v.basis; !v.lost {
		now.name = cmp.Or(now.name, now.created)
		v.backup = v.basis.with(now)
	} else if now.name != "" && now.name != annotation(obj, v.createdKey) {
		// A person's command claims the attempt's resource. A new manifest may name any, which must not be deleted.
		if v.name = now.name; v.pending() && v.basis.name != now.name && v.finder == nil && v.losses < maxLosses {
			v.backup = v.with(record{name: now.name})
		}
	} else if v.heard != nil && v.saves && v.heard.serial == saved.serial {
		v.backup = *v.heard
	}
	// A misspelt policy is kept as orphan too. An empty record has no annotation that could show a loss.
	v.orphan = policy != policyDelete && (policy != "" || v.orphan && (v.lost || v.basis.empty()))
	if v.saves && (v.record != saved.record && !v.blank(obj) || v.orphan && !saved.orphan) {
		heard := v.backup
		v.heard = &heard
	}
}

func (v *visit[T]) live() bool { return !v.asked.IsZero() }

// stale reports whether the object has changed since the caller read it.
func (v *visit[T]) stale() bool { return v.stored.GetResourceVersion() != v.obj.GetResourceVersion() }

// refresh gets the object from the API server. Another object of that name is not it.
func (v *visit[T]) refresh(ctx context.Context) error {
	live, asked := object.Empty(v.obj), time.Now()
	if err := v.reader.Get(ctx, client.ObjectKeyFromObject(v.obj), live); err != nil {
		return err
	}
	if live.GetUID() != v.obj.GetUID() {
		return apierrors.NewNotFound(v.resource(), v.obj.GetName())
	}
	v.stored, v.asked = live, asked
	v.load()
	return nil
}

// beLive refreshes, unless that has been done.
func (v *visit[T]) beLive(ctx context.Context) error {
	if v.live() {
		return nil
	}
	return v.refresh(ctx)
}

// advance takes the reply to a write. A stale obj keeps its version, or its next update would undo what it has not
// seen.
func (v *visit[T]) advance(reply T) {
	if !v.stale() {
		v.obj.SetAnnotations(reply.GetAnnotations())
		v.obj.SetFinalizers(slices.Clone(reply.GetFinalizers()))
		v.obj.SetGeneration(reply.GetGeneration())
		v.obj.SetManagedFields(reply.GetManagedFields())
		v.obj.SetResourceVersion(reply.GetResourceVersion())
	}
	v.stored = reply
}

// show puts the record into the caller's object, so that a write of that keeps it.
func (v *visit[T]) show() {
	v.copyAnnotations(v.obj, v.stored, v.orphan && !v.empty())
	v.setBackup(v.obj, v.backup)
}

func (g *Guard[T]) resource() schema.GroupResource {
	return schema.GroupResource{Group: g.kind.Group, Resource: g.kind.Kind}
}

// The reasons of events, beside ReasonOutcomeUnknown and ReasonInvalidDeletionPolicy.
const (
	eventOrphaned         = "Orphaned"
	eventForeignAttempt   = "ForeignAttempt"
	eventVanished         = "Vanished"
	eventGivenUp          = "AttemptGivenUp"
	eventLate             = "LateResource"
	eventRecordRemoved    = "RecordRemoved"
	eventFinalizerRemoved = "FinalizerRemoved"
	eventRecordRefused    = "RecordRefused"
	eventLeft             = "ResourceLeft"
)

func (v *visit[T]) warn(ctx context.Context, reason, note string) {
	report.Event{Type: corev1.EventTypeWarning, Reason: reason, Action: "Create", Note: note}.Send(ctx, v.events, v.obj)
}
