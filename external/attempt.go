package external

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/report"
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

// begin stores a new attempt and makes it. Of all who hold one version of the object, the lock lets one through.
func (g *Guard[T]) begin(ctx context.Context, obj T, n *notes) (string, error) {
	if object.Terminating(obj) {
		*n = notes{}
		return "", nil
	}
	copied := annotation(obj, CreateAttemptAnnotation) != recordOf(obj).attempt
	earlier := annotation(obj, createdAnnotation)
	p := permit{attempt: newAttempt(obj), asked: time.Now(), first: true}
	if err := write(ctx, g.client, obj, record{attempt: p.attempt}); err != nil {
		if !apierrors.IsConflict(err) {
			n.outcome = &outcome{attempt: p.attempt, asked: p.asked} // It may have been stored, and was not made.
		}
		return "", err
	}
	if earlier != "" {
		g.warn(ctx, obj, reasonOrphaned,
			fmt.Sprintf("The object no longer names the outside resource %q, so another one is created", earlier))
	} else if copied {
		g.warn(ctx, obj, "ForeignAttempt", "The object came with another object's attempt to create a resource, and "+
			"makes its own. If that object is gone, what it created may be left behind")
	}
	return g.call(ctx, obj, n, p)
}

// call makes an attempt, and records what came of it.
func (g *Guard[T]) call(ctx context.Context, obj T, n *notes, p permit) (string, error) {
	id, err := g.send(ctx, obj, p)
	n.resetAbsence()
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
		return "", g.unknown(ctx, obj, n, p, err)
	}
	if n.outcome = (&outcome{p.attempt, id, p.asked}); !p.first {
		n.repeated = time.Now()
	}
	unrecorded := g.store(ctx, obj, n)
	if err != nil {
		n.failed(ctx, g.kind.GroupKind(), obj, err)
	} else {
		n.failure = nil
	}
	if unrecorded != nil {
		return "", retried(errors.Join(err, unrecorded))
	}
	if err == nil {
		return g.settled(obj, n, id)
	}
	return id, err
}

// settled returns the id, unless the caller would delete the resource while another replica may still be repeating the
// attempt, which would make it again.
func (g *Guard[T]) settled(obj T, n *notes, id string) (string, error) {
	if time.Since(n.repeated) >= g.lag {
		n.repeated = time.Time{}
	} else if object.Terminating(obj) {
		return "", pacing.Waiting("the outside resource %q came from an attempt that may be repeated, so its deletion "+
			"waits for the visibility lag of %s", id, g.lag)
	}
	return id, nil
}

// send calls Create, unless another replica may soon give the attempt up. That replica counts the visibility lag from
// when it first saw the attempt, which may be as early as when the permit was asked for.
func (g *Guard[T]) send(ctx context.Context, obj T, p permit) (string, error) {
	patience := g.patience()
	if time.Since(p.asked) > patience/2 {
		return "", Rejected(fmt.Errorf("the API server took more than %s to confirm the attempt, so it was not made "+
			"(if the server is always this slow, raise the visibility lag)", patience/2))
	}
	began := time.Now()
	pacing.NoteWork(ctx)
	id, err := g.creator.Create(ctx, obj, p.attempt)
	if id = strings.TrimSpace(id); id == "" && err == nil {
		err = errors.New("Create returned neither an id nor an error") //nolint:staticcheck // It is a method's name.
	}
	if took := time.Since(began); took > patience {
		log.FromContext(ctx).Info("Warning: Create took longer than the visibility lag. If another replica was running, "+
			"this resource may be one too many. Raise the lag, or give Create a shorter timeout",
			"attempt", p.attempt, "id", id, "took", took.String(), "lag", g.lag.String())
	}
	return id, err
}

// unknown returns the error for a call that left the outcome of its attempt unknown.
func (g *Guard[T]) unknown(ctx context.Context, obj T, n *notes, p permit, err error) error {
	if object.Terminating(obj) {
		err = fmt.Errorf("%w. That was a repeat, to learn which resource to delete. %s", err, waysOut)
	}
	n.absentFor(obj, "")
	n.repeatable = p.attempt
	n.failed(ctx, g.kind.GroupKind(), obj, err)
	// No later reconcile looks for an attempt that has left the object.
	if live, gone := g.read(ctx, obj); apierrors.IsNotFound(gone) || gone == nil && recordOf(live).attempt != p.attempt {
		g.warn(ctx, obj, reasonOrphaned, fmt.Sprintf("The attempt %s may have created an outside resource, but the "+
			"object no longer holds that attempt. If the resource exists, delete it by hand", p.attempt))
	}
	if g.finder == nil && !g.repeatable {
		n.failure.pause = 0 // Nothing will be tried again.
		return g.stop(ctx, obj, n, p.attempt)
	}
	return err
}

func (g *Guard[T]) warn(ctx context.Context, obj T, reason, note string) {
	report.Event{Type: corev1.EventTypeWarning, Reason: reason, Action: "Create", Note: note}.Send(ctx, g.events, obj)
}
