package external

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/pacing"
)

// A Create may take effect long after its attempt was given up.

// reportGivenUp names the attempt that the backup is about to give up, if any.
func (v *visit[T]) reportGivenUp(ctx context.Context, next backup) {
	attempt := v.basis.attempt
	if !slices.Contains(next.givenUp, attempt) || v.announced == attempt {
		return
	}
	v.announced = attempt
	then := "nothing will find it, so delete it by hand"
	if v.finder != nil {
		then = fmt.Sprintf("a later reconcile will find it, unless %d more attempts are given up first", maxGivenUp)
	}
	v.warn(ctx, eventGivenUp, fmt.Sprintf("The attempt %s to create the outside resource is given up. If its resource "+
		"appears after all, and the object does not name it, %s", attempt, then))
}

// collect looks for the resources of the attempts that were given up, and deletes them. Call it only if no attempt is
// pending: a Finder that goes by the object's name would find that one's resource.
func (v *visit[T]) collect(ctx context.Context) error {
	if v.finder == nil {
		return nil
	}
	for _, attempt := range v.givenUp {
		id, err := v.find(ctx, attempt)
		if err != nil {
			return err
		}
		done := id == "" && v.late == attempt
		if id != "" {
			if done, err = v.dealWith(ctx, attempt, id); err != nil {
				return err
			}
		}
		if done {
			if err := v.beLive(ctx); err != nil {
				return err
			}
			if err := v.commit(ctx, v.without(attempt)); err != nil {
				return err
			}
			v.late = ""
		}
	}
	return nil
}

// takeLate makes a late resource the object's own, if there is one and a new attempt has failed. It may hold the name
// or the quota that the new attempt needs.
func (v *visit[T]) takeLate(ctx context.Context) (string, error) {
	if v.finder == nil || v.failure == nil || object.Terminating(v.obj) {
		return "", nil
	}
	for _, attempt := range v.givenUp {
		id, err := v.find(ctx, attempt)
		if err != nil {
			return "", err
		} else if id == "" {
			continue
		}
		if blind, err := v.findsByName(ctx); blind || err != nil {
			return "", err
		}
		if err := v.write(ctx, record{attempt, id, id}); err != nil {
			return "", err
		}
		v.failure = nil
		v.reportLate(ctx, attempt, id, "It is now the object's own resource")
		return id, nil
	}
	return "", nil
}

func (v *visit[T]) reportLate(ctx context.Context, attempt, id, fate string) {
	v.warn(ctx, eventLate, fmt.Sprintf("The attempt %s was given up, and has created the outside resource %q after "+
		"all. %s", attempt, id, fate))
}

// dealWith reports a late resource, and deletes it if it may.
func (v *visit[T]) dealWith(ctx context.Context, attempt, id string) (done bool, err error) {
	// A stale name or policy must not decide what is deleted.
	if err := v.beLive(ctx); err != nil {
		return false, err
	}
	if v.stale() {
		return false, v.conflict()
	}
	report := func(fate string) { v.reportLate(ctx, attempt, id, fate) }
	switch {
	case id == v.name || id == v.created:
		report("It is the object's own resource")
		return true, nil
	case v.policy() != "" && v.policy() != policyDelete:
		report("It is left, because of the deletion policy")
		return true, nil
	case v.outside == nil:
		report("The object has another, so delete this one by hand")
		return true, nil
	}
	if blind, err := v.findsByName(ctx); err != nil {
		return false, err
	} else if blind {
		report("It is left, because Find returns it for any attempt, so it may be someone else's")
		return true, nil
	}
	scratch := v.obj.DeepCopyObject().(T) // The calls may set its status to that of the wrong resource.
	seen, err := v.outside.Observe(ctx, scratch, id)
	if err == nil && seen.Exists {
		pacing.NoteWork(ctx)
		if err = v.outside.Delete(ctx, scratch, id); err == nil {
			if v.late != attempt {
				report("It is one too many, and is deleted")
			}
			v.late = attempt
			seen, err = v.outside.Observe(ctx, scratch, id)
		}
	}
	switch {
	case err != nil:
		return false, retried(outside(fmt.Sprintf("deleting the late outside resource %q", id), err))
	case seen.Exists:
		return false, pacing.Waiting("the late outside resource %q is being deleted", id)
	}
	return v.late == attempt, nil // Otherwise it may be too new to be seen.
}

// unfound describes what the attempts with an unknown outcome may leave behind. It is empty if there are none.
func (v *visit[T]) unfound() []string {
	attempts := v.givenUp
	if v.confirmed().pending() {
		attempts = append(slices.Clone(attempts), v.attempt)
	}
	if len(attempts) == 0 {
		return nil
	}
	return []string{"whatever these attempts have created or will create: " + strings.Join(attempts, ", ")}
}
