package external

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/quietwatch/quietwatch/pacing"
)

// resolve settles an attempt whose outcome is unknown.
func (g *Guard[T]) resolve(ctx context.Context, obj T, n *notes, attempt string) (string, error) {
	if g.repeatable && (g.finder == nil || obj.GetDeletionTimestamp() == nil) {
		return g.call(ctx, obj, n, attempt, false)
	}
	if g.finder == nil {
		return "", g.stop(obj, n, attempt)
	}
	// Only a search that begins after the lag proves anything.
	absent := n.absentFor(attempt)
	id, err := g.find(ctx, obj, n, attempt)
	switch {
	case err != nil:
		return "", err
	case id != "":
		n.outcome = &outcome{attempt, id}
		return g.create(ctx, obj, n)
	case absent < g.lag:
		text := fmt.Sprintf("an attempt to create the outside resource has an unknown outcome; "+
			"looking for it until the visibility lag of %s has passed", g.lag)
		if cause := n.causeOf(attempt); cause != nil {
			text += ". The attempt ended in: " + cause.Error()
		}
		return "", pacing.Waiting("%s", text)
	}
	return g.begin(ctx, obj, n)
}

func (g *Guard[T]) stop(obj T, n *notes, attempt string) error {
	if n.reported != attempt {
		n.reported = attempt
		g.warn(obj, reasonUnknown, ErrOutcomeUnknown.Error())
	}
	if cause := n.causeOf(attempt); cause != nil {
		return fmt.Errorf("%w. The attempt ended in: %w", ErrOutcomeUnknown, cause)
	}
	return ErrOutcomeUnknown
}

// mend puts back a name that was lost, and checks one that a person gave to the attempt where a Finder can.
func (g *Guard[T]) mend(ctx context.Context, obj T, n *notes, stored record) error {
	switch {
	case stored.name == "":
		return write(ctx, g.client, obj, stored.complete())
	case !stored.claimed() || g.finder == nil:
		return nil
	}
	id, err := g.find(ctx, obj, n, stored.attempt)
	if err != nil {
		return err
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
		n.sighted()
		return "", retried(outside("finding the outside resource", err))
	}
	if !found {
		return "", nil
	}
	return id, nil
}
