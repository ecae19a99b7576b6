package external

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/pacing"
)

// shortestPatience is the least time that a slow call is given, however short the visibility lag is.
const shortestPatience = 10 * time.Second

func (s settings) patience() time.Duration { return max(s.lag, shortestPatience) }

// permit says that the API server has shown an attempt to be on the object.
type permit struct {
	attempt string
	asked   time.Time // when that request was sent
	first   bool      // the attempt has not been made before
}

// beginFirst is begin for an object whose record could have been lost without a trace.
func (v *visit[T]) beginFirst(ctx context.Context) (string, error) {
	attempt := v.firstAttempt(v.obj)
	if v.finder == nil {
		return v.begin(ctx, attempt)
	}
	id, err := v.find(ctx, attempt)
	if err != nil {
		return "", err
	} else if id == "" {
		return v.begin(ctx, attempt)
	}
	found := record{attempt, id, id}
	if blind, err := v.findsByName(ctx); err != nil {
		return "", err
	} else if blind && v.repeatable {
		return v.begin(ctx, attempt)
	} else if blind {
		found = record{attempt: untraceableAttempt(v.obj)}
	}
	if err := v.write(ctx, found); err != nil {
		return "", err
	}
	return v.create(ctx)
}

// begin stores a new attempt and makes it. Of all who hold one version of the object, the lock lets one through.
func (v *visit[T]) begin(ctx context.Context, attempt string) (string, error) {
	if object.Terminating(v.obj) {
		return "", nil
	}
	other, found := v.saved(v.stored)
	copied := annotation(v.stored, v.attemptKey) != v.annotated(v.stored).attempt || found == inherited && other.pending()
	earlier := annotation(v.stored, v.createdKey)
	p, version := permit{attempt: attempt, asked: time.Now(), first: true}, v.stored.GetResourceVersion()
	if err := v.write(ctx, record{attempt: attempt}); err != nil {
		// It may have been stored, and was not made. But another replica may have stored the same first attempt.
		if (!apierrors.IsConflict(err) || v.stored.GetResourceVersion() != version) && attempt != v.firstAttempt(v.obj) {
			v.outcome = &outcome{attempt: attempt, asked: p.asked}
		}
		if !apierrors.IsConflict(err) { // Each try may write the status, and so wake the controller.
			if v.failed(ctx, err); v.failure.count == 1 {
				v.failure.pause = 0
			}
			v.failure.attempt = ""
		}
		return "", err
	}
	if earlier != "" {
		v.warn(ctx, eventOrphaned,
			fmt.Sprintf("The object no longer names the outside resource %q, so another one is created", earlier))
	} else if copied {
		v.warn(ctx, eventForeignAttempt, "The object came with another object's attempt to create a resource, and "+
			"makes its own. If that object is gone, what it created may be left behind")
	}
	return v.call(ctx, p)
}

// call makes an attempt, and records what came of it.
func (v *visit[T]) call(ctx context.Context, p permit) (string, error) {
	id, err := v.send(ctx, p)
	v.resetAbsence()
	rejected := id == "" && isRejected(err)
	// That a repeat was rejected says nothing of the first call.
	known := id != "" || rejected && p.first
	if err != nil {
		err = outside("creating the outside resource", err)
		if !rejected || !p.first && !pacing.IsWaiting(err) {
			err = retried(err)
		}
	}
	if !known {
		return "", v.unknown(ctx, p, err)
	}
	if v.outcome = (&outcome{p.attempt, id, p.asked}); !p.first {
		v.repeated = time.Now()
	}
	if p.first && id != "" {
		v.unseen = p.attempt
	}
	unrecorded := v.store(ctx)
	if err != nil {
		v.failed(ctx, err)
	} else {
		v.failure = nil
	}
	if unrecorded != nil {
		return "", retried(errors.Join(err, unrecorded))
	}
	if err == nil {
		return v.settled(id)
	}
	return id, err
}

// settled returns the id, unless the caller would delete the resource while another replica may still be repeating the
// attempt, which would make it again.
func (v *visit[T]) settled(id string) (string, error) {
	if time.Since(v.repeated) >= v.lag {
		v.repeated = time.Time{}
	} else if object.Terminating(v.obj) {
		return "", pacing.Waiting("the outside resource %q came from an attempt that may be repeated, so its deletion "+
			"waits for the visibility lag of %s", id, v.lag)
	}
	return id, nil
}

// send calls Create, unless another replica may soon give the attempt up. That replica counts the visibility lag from
// when it first saw the attempt, which may be as early as when the permit was asked for.
func (v *visit[T]) send(ctx context.Context, p permit) (string, error) {
	patience := v.patience()
	if time.Since(p.asked) > patience/2 {
		return "", Rejected(fmt.Errorf("the API server took more than %s to confirm the attempt, so it was not made "+
			"(if the server is always this slow, raise the visibility lag)", patience/2))
	}
	began := time.Now()
	pacing.NoteWork(ctx)
	id, err := v.creator.Create(ctx, v.obj, p.attempt)
	if id = strings.TrimSpace(id); id == "" && err == nil {
		err = errors.New("Create returned neither an id nor an error") //nolint:staticcheck // It is a method's name.
	}
	if took := time.Since(began); took > patience {
		log.FromContext(ctx).Info("Warning: Create took longer than the visibility lag. If another replica was running, "+
			"this resource may be one too many. Raise the lag, or give Create a shorter timeout",
			"attempt", p.attempt, "id", id, "took", took.String(), "lag", v.lag.String())
	}
	return id, err
}

// unknown returns the error for a call that left the outcome of its attempt unknown.
func (v *visit[T]) unknown(ctx context.Context, p permit, err error) error {
	if object.Terminating(v.obj) {
		err = fmt.Errorf("%w. That was a repeat, to learn which resource to delete. %s", err, v.waysOut())
	}
	v.absentFor("")
	v.standing = p.attempt
	v.failed(ctx, err)
	if gone := v.refresh(ctx); apierrors.IsNotFound(gone) || gone == nil && v.attempt != p.attempt {
		v.warn(ctx, eventOrphaned, fmt.Sprintf("The attempt %s may have created an outside resource, but the "+
			"object no longer holds that attempt. If the resource exists, delete it by hand", p.attempt))
	}
	if v.finder == nil && !v.repeatable {
		v.failure.pause = 0 // Nothing will be tried again.
		return v.stop(ctx, p.attempt)
	}
	return err
}
