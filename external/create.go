package external

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// catchUp stores what an earlier visit could not, and what has been lost or edited since.
func (v *visit[T]) catchUp(ctx context.Context) error {
	if v.outcome != nil {
		if err := v.store(ctx); err != nil && v.failure != nil {
			return retried(errors.Join(v.failure.err, err))
		} else if err != nil {
			return err
		}
	}
	return v.mend(ctx)
}

// create returns the id of the object's resource, and creates that if there is none.
func (v *visit[T]) create(ctx context.Context) (string, error) {
	if v.name == "" {
		if err := v.holdsBack(ctx); err != nil {
			return "", err
		}
		// The cache may not hold an earlier attempt yet, or its outcome.
		if err := v.beLive(ctx); err != nil {
			return "", err
		}
		if err := v.mend(ctx); err != nil {
			return "", err
		}
	}
	switch {
	case v.stale() && (v.name == "" || v.claimed() || v.unaware):
		return "", v.conflict()
	case v.name != "":
		if err := v.confirmName(ctx); err != nil {
			return "", err
		}
		if v.failure, v.reported, v.standing = nil, "", ""; v.absent.id != v.name {
			v.resetAbsence()
		}
		return v.settled(v.name)
	case v.attempt != "":
		return v.resolve(ctx, permit{attempt: v.attempt, asked: v.asked})
	case !v.hasStatus && v.known == nil && v.blank(v.stored) && (v.finder != nil || v.repeatable):
		return v.beginFirst(ctx)
	}
	if id, err := v.takeLate(ctx); id != "" || err != nil {
		return id, err
	}
	return v.begin(ctx, newAttempt(v.obj))
}

func (v *visit[T]) conflict() error {
	return apierrors.NewConflict(v.resource(), v.obj.GetName(), errors.New("it has changed since it was read"))
}
