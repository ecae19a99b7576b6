package external

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// inOrder reports whether the annotations, the status and the memory agree, so that nothing must be written.
func (v *visit[T]) inOrder() bool {
	return !v.lost && !v.finalizerDue() && !v.statusDue(v.backup) && len(v.annotationsDue(v.backup)) == 0 &&
		(v.known == nil || v.known.equal(v.backup))
}

// mend makes them agree. It asks the API server first, because a cache may be stale, or may strip what is missing.
func (v *visit[T]) mend(ctx context.Context) error {
	if v.inOrder() {
		v.remember(v.backup)
		return nil
	}
	err := v.beLive(ctx)
	if err == nil {
		err = v.commit(ctx, v.backup)
	}
	return err
}

// write stores another record.
func (v *visit[T]) write(ctx context.Context, r record) error { return v.replace(ctx, v.with(r)) }

// replace is commit for a backup that may have been worked out from a cached object.
func (v *visit[T]) replace(ctx context.Context, next backup) error {
	if !v.live() {
		if err := v.refresh(ctx); err != nil {
			return err
		}
		if v.stale() {
			return v.conflict()
		}
	}
	return v.commit(ctx, next)
}

// commit stores a backup and its record, if the object is still at the version that the API server last showed. The
// status comes first, because a write of the annotations wakes whoever removes them.
func (v *visit[T]) commit(ctx context.Context, next backup) error {
	v.overlookBookkeeping(ctx)
	restores := v.lost && !next.empty()
	// After a failure between the two writes, the annotations are behind without anyone's doing.
	unfinished := v.behind || isOwn(v.stored, annotation(v.stored, v.markerKey))
	if restores && !unfinished && !v.finalizerDue() && v.holding != withheld {
		next.losses = min(next.losses+1, maxLosses)
	}
	before, displaced := v.basis, v.annotated(v.stored).created
	c := v.annotationsDue(next)
	if v.lost && !v.restores(next) {
		clear(c)
	}

	v.reportGivenUp(ctx, next) // Before the write, whose reply may be lost.
	if v.statusDue(next) {
		removed := v.basis.serial > 0 && conditionOf(v.stored, v.recordType) == nil
		if next.serial = v.basis.serial; !next.equal(v.basis) {
			next.serial++
		}
		if err := v.writeStatus(ctx, next); err != nil {
			return err
		}
		if v.behind = len(c) > 0; removed {
			v.countStatusLoss(ctx)
		}
		v.committed(ctx, before, next)
		before = next
	}
	if len(c) > 0 || v.finalizerDue() {
		if err := v.writeMetadata(ctx, c); err != nil {
			v.behind = v.behind && !errors.Is(err, errNotStored)
			return err
		}
		if v.behind = false; restores && len(c) > 0 {
			v.reportRestored(ctx, next, displaced)
		}
	}
	v.committed(ctx, before, next)
	return nil
}

// restores reports whether lost annotations are written again. That costs no further write if the finalizer is added
// anyway. Without a status, only they can hold a new attempt.
func (v *visit[T]) restores(next backup) bool {
	return v.finalizerDue() || v.asksPerson || !v.hasStatus && next.record != v.basis.record ||
		next.losses < maxLosses && v.holding != withheld
}

func (v *visit[T]) annotationsDue(next backup) changes {
	c := v.changesFor(v.stored, next.record)
	if next.empty() && !v.hasStatus {
		delete(c, v.markerKey) // It shows other processes that the first attempt has been used.
	}
	if next.orphan && !next.empty() && v.annotatedPolicy(v.stored) == "" {
		c[v.policyKey] = policyOrphan
	}
	return c
}

func (v *visit[T]) statusDue(next backup) bool {
	switch {
	case !v.hasStatus:
		return false
	case v.saves:
		return !next.equal(v.basis)
	case v.known != nil && conditionOf(v.stored, v.recordType) != nil: // It is an older one.
		return true
	}
	// If a reconciler builds its conditions anew each time, only a change is worth a write.
	return next.record != v.basis.record || !next.equal(backup{orphan: next.orphan}) && v.statusLosses < maxLosses
}

// committed takes note of a backup that has been stored, and reports what is new in it.
func (v *visit[T]) committed(ctx context.Context, before, next backup) {
	v.remember(next)
	v.heard = nil
	v.load()
	v.show()
	if before.created != "" && next.created == "" && next.name != "" && next.name != before.created {
		v.warn(ctx, eventOrphaned, fmt.Sprintf("The object no longer names the outside resource %q, which it created",
			before.created))
	}
	if before.losses < maxLosses && next.losses == maxLosses {
		where := "the condition " + v.recordType
		if !v.hasStatus {
			where = "this process's memory, so a restart may create a second resource"
		}
		v.warn(ctx, eventRecordRemoved, fmt.Sprintf("Another writer keeps removing the annotations that record the "+
			"outside resource, such as %s, so they are no longer restored. Make that writer keep the annotations of "+
			"others. The record is now only in %s", v.nameKey, where))
	}
}

func (v *visit[T]) countStatusLoss(ctx context.Context) {
	// A reconciler writes its other conditions again anyway, and the record with them.
	if v.keepsConditions || v.statusLosses == maxLosses {
		return
	}
	if v.statusLosses++; v.statusLosses == maxLosses {
		v.warn(ctx, eventRecordRemoved, fmt.Sprintf("The condition %s keeps being removed, so it is no longer restored. "+
			"Without it, a loss of the annotations may create a second outside resource. Keep the conditions that you "+
			"do not know, as meta.SetStatusCondition does", v.recordType))
	}
}

func (v *visit[T]) reportRestored(ctx context.Context, b backup, displaced string) {
	log.FromContext(ctx).Info("Restored the annotations that record the outside resource",
		"id", b.name, "attempt", b.attempt)
	if displaced != "" && displaced != b.name && displaced != b.created {
		v.warn(ctx, eventOrphaned, fmt.Sprintf("The annotations came from another version of the object, and were "+
			"replaced. They named the outside resource %q. If that exists, delete it by hand", displaced))
	}
}
