package external

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/pacing"
)

// resolve settles an attempt whose outcome is unknown.
func (v *visit[T]) resolve(ctx context.Context, p permit) (string, error) {
	if v.finder == nil && !v.repeatable || isUntraceable(p.attempt) {
		return "", v.stop(ctx, p.attempt)
	}
	// Only a search that begins after the lag proves anything. Until then, too, the process that began the attempt may
	// withdraw it as rejected, and would not know of a repeat.
	overdue := v.absentFor("") >= v.lag
	if v.repeatable && (v.finder == nil || !object.Terminating(v.obj)) && (overdue || v.standing == p.attempt) {
		return v.call(ctx, p)
	}
	if v.finder != nil {
		if id, err := v.findPending(ctx); err != nil {
			return "", err
		} else if id != "" {
			if v.outcome = (&outcome{attempt: p.attempt, id: id}); v.repeatable {
				v.repeated = time.Now()
			}
			if err := v.store(ctx); err != nil {
				return "", err
			}
			return v.create(ctx)
		}
	}
	if overdue {
		return v.begin(ctx, newAttempt(v.obj))
	}
	text := fmt.Sprintf("an attempt to create the outside resource has an unknown outcome; "+
		"it is settled once the visibility lag of %s has passed", v.lag)
	if cause := v.causeOf(p.attempt); cause != nil {
		text += ". The attempt ended in: " + cause.Error()
	}
	return "", pacing.Waiting("%s", text)
}

// stop returns the error that asks for a person.
func (v *visit[T]) stop(ctx context.Context, attempt string) error {
	ways := v.waysOut()
	if v.losses == maxLosses {
		ways += fmt.Sprintf(". Another writer keeps removing the annotations. If that one is missing already, set the "+
			"annotation %s to %s instead", v.markerKey, attempt)
	}
	err := outcomeUnknown(unknownOutcome + ways + ". The attempt is " + attempt)
	if isUntraceable(attempt) {
		err = outcomeUnknown(lostRecord + ways)
	}
	if v.reported != attempt {
		if v.asksPerson = true; v.lost {
			if failed := v.commit(ctx, v.backup); failed != nil && !errors.Is(failed, errNotStored) {
				return failed
			}
		}
		v.reported = attempt
		v.warn(ctx, ReasonOutcomeUnknown, err.Error())
	}
	if cause := v.causeOf(attempt); cause != nil {
		return fmt.Errorf("%w. It ended in: %w", err, cause)
	}
	return err
}

// confirmName checks a name that a person gave to the attempt, where a Finder can.
func (v *visit[T]) confirmName(ctx context.Context) error {
	if !v.claimed() || v.finder == nil || isUntraceable(v.attempt) {
		return nil
	}
	overdue := v.absentFor("") >= v.lag
	id, err := v.findPending(ctx)
	switch {
	case err != nil:
		return err
	case id != "":
		return v.write(ctx, record{v.attempt, v.name, id})
	case overdue: // The person has named something else, which is adopted.
		return v.write(ctx, record{name: v.name})
	}
	return pacing.Waiting("the attempt may have created a resource that is too new to be found, so the name %q is "+
		"checked until the visibility lag of %s has passed", v.name, v.lag)
}

// findPending is find for the object's own attempt. The time in which it fails does not count towards the lag.
func (v *visit[T]) findPending(ctx context.Context) (string, error) {
	id, err := v.find(ctx, v.attempt)
	if err != nil {
		v.resetAbsence()
	}
	return id, err
}

// findsByName reports whether the Finder ignores the attempt. What it has found may then be someone else's resource.
func (v *visit[T]) findsByName(ctx context.Context) (bool, error) {
	id, err := v.find(ctx, newAttempt(v.obj))
	return id != "", err
}

// find returns "" if nothing was found.
func (v *visit[T]) find(ctx context.Context, attempt string) (string, error) {
	id, found, err := v.finder.Find(ctx, v.obj, attempt)
	if id = strings.TrimSpace(id); err == nil && found && id == "" {
		err = errors.New("it was found, and has no id")
	}
	if err != nil {
		return "", retried(outside("finding the outside resource", err))
	}
	if !found {
		return "", nil
	}
	return id, nil
}
