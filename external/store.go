package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// storeTimeout fits within the 30 seconds that a manager, and a Pod, get to stop.
const storeTimeout = 10 * time.Second

// errOrphaned says that a resource exists that no object will name.
var errOrphaned = errors.New("delete it by hand")

// store puts the known outcome on the object. Any error is retried, even after ctx has ended: an id that is lost
// may take a person to find. If that fails, the outcome stays in the notes for the next call.
func (v *visit[T]) store(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	known, tries := *v.outcome, 0
	var last error
	pauses := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 8, Cap: time.Second}
	if pauses.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		// The first try trusts the object only if it shows this attempt, and the lock then checks that.
		tries++
		err := v.storeOnce(ctx, known, tries == 1 && v.live() && v.record == record{attempt: known.attempt})
		if last == nil || ctx.Err() == nil || err == nil { // The deadline is not the cause.
			last = err
		}
		return err == nil || errors.Is(err, errOrphaned), nil
	}) != nil {
		if known.id != "" {
			log.FromContext(ctx).Error(last, "Could not record the id of a new outside resource; "+
				"this process will try again", "id", known.id, "attempt", known.attempt)
		}
		return retried(fmt.Errorf("recording the outcome of creating the outside resource: %w", last))
	}
	if v.outcome = nil; last != nil {
		v.warn(ctx, eventOrphaned, last.Error())
	}
	return last
}

func (v *visit[T]) storeOnce(ctx context.Context, known outcome, trusted bool) error {
	if !trusted {
		if err := v.refresh(ctx); apierrors.IsNotFound(err) {
			return known.orphaned("the object is gone")
		} else if err != nil {
			return err
		}
	}
	// The attempt created nothing, so a resource that a person has named meanwhile is adopted.
	withdrawn := known.id == "" && v.attempt == known.attempt && v.created == ""
	switch {
	case withdrawn && v.repeatable && time.Since(known.asked) >= v.patience():
		return v.commit(ctx, v.backup) // Another replica may have repeated the attempt, so it must stay.
	case withdrawn && v.repeatable:
		inTime, cancel := context.WithDeadline(ctx, known.asked.Add(v.patience()))
		defer cancel()
		return v.commit(inTime, v.with(record{name: v.name}).without(known.attempt))
	case withdrawn:
		return v.commit(ctx, v.with(record{name: v.name}).without(known.attempt))
	case known.id == "":
		return v.commit(ctx, v.without(known.attempt))
	case v.name == known.id && v.attempt != "":
		return v.commit(ctx, v.backup)
	case v.claimed() && v.attempt == known.attempt:
		// A person named another resource meanwhile. That one is adopted, and must not be deleted as this one.
		if err := v.write(ctx, record{known.attempt, v.name, known.id}); err != nil {
			return err
		}
		return known.orphaned("someone has given the object the name of another resource")
	case v.name != "" && v.name != known.id || v.attempt != "" && v.attempt != known.attempt:
		return known.orphaned("the object now names another attempt or resource")
	}
	return v.write(ctx, record{known.attempt, known.id, known.id})
}

func (o outcome) orphaned(why string) error {
	if o.id == "" {
		return nil
	}
	return fmt.Errorf("the outside resource %q was created, but %s: %w", o.id, why, errOrphaned)
}
