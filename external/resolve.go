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
func (g *Guard[T]) resolve(ctx context.Context, obj T, n *notes, p permit) (string, error) {
	if g.finder == nil && !g.repeatable {
		return "", g.stop(ctx, obj, n, p.attempt)
	}
	// Only a search that begins after the lag proves anything. Until then, too, the process that began the attempt may
	// withdraw it as rejected, and would not know of a repeat.
	overdue := n.absentFor(obj, "") >= g.lag
	if g.repeatable && (g.finder == nil || !object.Terminating(obj)) && (overdue || n.repeatable == p.attempt) {
		return g.call(ctx, obj, n, p)
	}
	if g.finder != nil {
		if id, err := g.find(ctx, obj, n, p.attempt); err != nil {
			return "", err
		} else if id != "" {
			if n.outcome = (&outcome{attempt: p.attempt, id: id}); g.repeatable {
				n.repeated = time.Now()
			}
			return g.create(ctx, obj, n)
		}
	}
	if overdue {
		return g.begin(ctx, obj, n)
	}
	text := fmt.Sprintf("an attempt to create the outside resource has an unknown outcome; "+
		"it is settled once the visibility lag of %s has passed", g.lag)
	if cause := n.causeOf(p.attempt); cause != nil {
		text += ". The attempt ended in: " + cause.Error()
	}
	return "", pacing.Waiting("%s", text)
}

func (g *Guard[T]) stop(ctx context.Context, obj T, n *notes, attempt string) error {
	if n.reported != attempt {
		n.reported = attempt
		g.warn(ctx, obj, reasonUnknown, ErrOutcomeUnknown.Error())
	}
	if cause := n.causeOf(attempt); cause != nil {
		return fmt.Errorf("%w. The attempt ended in: %w", ErrOutcomeUnknown, cause)
	}
	return ErrOutcomeUnknown
}

// confirmName puts back a name that was lost, and checks one that a person gave to the attempt where a Finder can.
func (g *Guard[T]) confirmName(ctx context.Context, obj T, n *notes, stored record) error {
	switch {
	case stored.name == "":
		return write(ctx, g.client, obj, stored.complete())
	case !stored.claimed() || g.finder == nil:
		return nil
	}
	overdue := n.absentFor(obj, "") >= g.lag
	id, err := g.find(ctx, obj, n, stored.attempt)
	if err != nil {
		return err
	}
	if id == "" && !overdue {
		return pacing.Waiting("the attempt may have created a resource that is too new to be found, so the name %q is "+
			"checked until the visibility lag of %s has passed", stored.name, g.lag)
	}
	if stored.created = id; id == "" {
		stored.attempt = "" // The person has named something else, which is adopted.
	}
	return write(ctx, g.client, obj, stored)
}

// find returns "" if nothing was found.
func (g *Guard[T]) find(ctx context.Context, obj T, n *notes, attempt string) (string, error) {
	id, found, err := g.finder.Find(ctx, obj, attempt)
	if id = strings.TrimSpace(id); err == nil && found && id == "" {
		err = errors.New("it was found, and has no id")
	}
	if err != nil {
		n.resetAbsence()
		return "", retried(outside("finding the outside resource", err))
	}
	if !found {
		return "", nil
	}
	return id, nil
}
