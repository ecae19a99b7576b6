package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/pacing"
)

type resource struct {
	id, attempt string
	created     time.Time
	upToDate    bool
	late        bool // it appeared long after its Create had failed
	outlived    bool // and by then the object was being deleted
}

func (r *resource) visible() bool { return r != nil && time.Since(r.created) > visibleAfter }

func (w *world) first(test func(*resource) bool) *resource {
	if i := slices.IndexFunc(w.resources, test); i >= 0 {
		return w.resources[i]
	}
	return nil
}

func (w *world) named(id string) *resource {
	return w.first(func(r *resource) bool { return r.id == id })
}

func (w *world) madeBy(attempt string) *resource {
	return w.first(func(r *resource) bool { return r.attempt == attempt })
}

// land makes the oldest lingering Create take effect.
func (w *world) land() {
	made := w.lingering[0]
	made.created, w.lingering, w.resources = time.Now(), w.lingering[1:], append(w.resources, made)
	w.landed = true
	made.outlived = w.object() == nil || w.object().DeletionTimestamp != nil
}

// cloud is the cloud as one replica calls it.
type cloud struct{ *replica }

func (c cloud) Create(_ context.Context, _ *widget, attempt string) (string, error) {
	w, id, began := c.world, c.world.idOf(attempt), time.Now()
	existed := w.named(id) != nil
	f, err := c.do(create, attempt, func() (string, error) {
		if w.deterministic && w.named(id) != nil {
			return "", nil
		}
		// A cloud that takes a key joins a repeat to the call that is still running.
		w.lingering = slices.DeleteFunc(w.lingering, func(r *resource) bool { return w.deterministic && r.id == id })
		if c.fault.lingers {
			w.lingering = append(w.lingering, &resource{id: id, attempt: attempt, late: true})
			return "", nil
		}
		w.outlasted = w.outlasted || time.Since(began) > lag && len(w.replicas) > 1
		w.revived = w.revived || existed
		if w.first(func(r *resource) bool { return !r.late }) != nil && !w.outlasted && !w.forgot() {
			w.end("there is a second resource")
		}
		w.resources = append(w.resources, &resource{id: id, attempt: attempt, created: time.Now()})
		return "", nil
	})
	switch {
	case f.reply != nil:
		return f.reply(id)
	case err != nil:
		return "", err
	}
	return id, nil
}

func (c cloud) Observe(_ context.Context, _ *widget, id string) (seen external.Observation, err error) {
	_, err = c.do(observe, id, func() (string, error) {
		if made := c.world.named(id); made.visible() {
			seen = external.Observation{Exists: true, UpToDate: made.upToDate, Ready: true}
		}
		return fmt.Sprint(seen), nil
	})
	return seen, err
}

func (c cloud) Update(_ context.Context, _ *widget, id string) error {
	_, err := c.do(update, id, func() (string, error) {
		made := c.world.named(id)
		if made == nil {
			return "", errors.New("there is no such resource")
		}
		made.upToDate = true
		return "", nil
	})
	return err
}

func (c cloud) Delete(_ context.Context, _ *widget, id string) error {
	_, err := c.do(remove, id, func() (string, error) {
		made := c.world.named(id)
		if made != nil && !made.visible() {
			return "", pacing.Waiting("it is still being made")
		}
		c.world.resources = slices.DeleteFunc(c.world.resources, func(r *resource) bool { return r == made })
		return "", nil
	})
	return err
}

type searchableCloud struct{ cloud }

func (c searchableCloud) Find(_ context.Context, _ *widget, attempt string) (id string, found bool, err error) {
	_, err = c.do(find, attempt, func() (string, error) {
		if made := c.world.madeBy(attempt); made.visible() {
			id = made.id
		}
		return id, nil
	})
	return id, id != "", err
}
