package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/internal/object"
)

// storeTimeout fits within the 30 seconds that a manager, and a Pod, get to stop.
const storeTimeout = 10 * time.Second

// errOrphaned says that a resource exists that no object will name.
var errOrphaned = errors.New("delete it by hand")

// store puts the known outcome on the object. Any error is retried, even after ctx has ended: an id that is lost
// may take a person to find. If that fails, the outcome stays in the notes for the next call.
func (g *Guard[T]) store(ctx context.Context, obj T, n *notes) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	known, tries := *n.outcome, 0
	var last error
	pauses := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 8, Cap: time.Second}
	if pauses.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		// The first try trusts obj only if it shows this attempt, and the lock then checks that.
		tries++
		err := g.storeOnce(ctx, obj, known, tries == 1 && recordOf(obj) == record{attempt: known.attempt})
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
	if n.outcome = nil; last != nil {
		g.warn(ctx, obj, reasonOrphaned, last.Error())
	}
	return last
}

func (g *Guard[T]) storeOnce(ctx context.Context, obj T, known outcome, trusted bool) error {
	current := obj
	if !trusted {
		var err error
		if current, err = g.read(ctx, obj); apierrors.IsNotFound(err) {
			return known.orphaned("the object is gone")
		} else if err != nil {
			return err
		}
	}
	stored, want := recordOf(current), record{known.attempt, known.id, known.id}
	// The attempt created nothing, so a resource that a person has named meanwhile is adopted.
	withdrawn := known.id == "" && stored.attempt == known.attempt && stored.created == ""
	switch {
	case withdrawn && g.repeatable:
		// After this deadline, another replica may have repeated the attempt, so it must stay.
		inTime, cancel := context.WithDeadline(ctx, known.asked.Add(g.patience()))
		defer cancel()
		if ctx, want = inTime, (record{name: stored.name}); time.Since(known.asked) >= g.patience() {
			want = stored
		}
	case withdrawn:
		want = record{name: stored.name}
	case known.id == "" || stored.name == known.id && stored.attempt != "":
		want = stored
	case stored.claimed() && stored.attempt == known.attempt:
		// A person named another resource meanwhile. That one is adopted, and must not be deleted as this one.
		if err := write(ctx, g.client, current, record{known.attempt, stored.name, known.id}); err != nil {
			return err
		}
		return known.orphaned("someone has given the object the name of another resource")
	case stored.name != "" && stored.name != known.id || stored.attempt != "" && stored.attempt != known.attempt:
		return known.orphaned("the object now names another attempt or resource")
	}
	same := current.GetResourceVersion() == obj.GetResourceVersion()
	if same {
		current = obj
	}
	if want != stored {
		if err := write(ctx, g.client, current, want); err != nil {
			return err
		}
	}
	// A stale obj keeps its version, or its next update would undo what it has not seen.
	copyRecord(obj, current)
	return nil
}

func (o outcome) orphaned(why string) error {
	if o.id == "" {
		return nil
	}
	return fmt.Errorf("the outside resource %q was created, but %s: %w", o.id, why, errOrphaned)
}

// read gets obj from the API server. Another object of that name is not it.
func (g *Guard[T]) read(ctx context.Context, obj T) (T, error) {
	live := object.Empty(obj)
	err := g.live.Get(ctx, client.ObjectKeyFromObject(obj), live)
	if err == nil && live.GetUID() != obj.GetUID() {
		err = apierrors.NewNotFound(schema.GroupResource{Group: g.kind.Group, Resource: g.kind.Kind}, obj.GetName())
	}
	return live, err
}
