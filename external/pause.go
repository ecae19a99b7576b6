package external

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/runctx"
	"github.com/quietwatch/quietwatch/pacing"
)

// Each attempt is recorded on the object, and those writes wake the controller at once. So the controller's own backoff
// cannot slow a Create that keeps failing, and there is a pause after each failure.

// reconciling is a reconcile of this module's builder.
type reconciling interface {
	Overlook(kind schema.GroupKind, only func(before, after client.Object) bool)
	PauseAfter(failures int, waiting bool) time.Duration
	EndsPause() bool
}

// overlookBookkeeping is called before a write, whose event may come before its reply.
func (v *visit[T]) overlookBookkeeping(ctx context.Context) {
	if run, ok := runctx.From[reconciling](ctx); ok {
		run.Overlook(v.kind.GroupKind(), onlyBookkeeping)
	}
}

// onlyBookkeeping reports whether an update shows nothing but what each failed attempt changes.
func onlyBookkeeping(before, after client.Object) bool {
	const limit = 16
	changes, more := compare.Changes(before, after, limit)
	return !more && len(changes) > 0 && !slices.ContainsFunc(changes, func(c compare.Change) bool {
		attempt := len(c.Path) == 3 && c.Path[:2].Is("metadata", "annotations") && isAttemptKey(c.Path[2].Name)
		return c.Substantial() && !attempt && c.Form != compare.Message && !object.IsOwnName(c.Condition)
	})
}

// failure is the last error of an object's attempts.
type failure struct {
	err     error
	object  client.Object // as it was afterwards
	attempt string        // that the object held then
	run     types.UID     // the id of the reconcile
	count   int           // of such errors in a row
	at      time.Time
	pause   time.Duration
}

// paused is the error of an earlier attempt, given again within its pause.
type paused struct {
	error
	left time.Duration // zero if only an event ends the pause
}

func (p paused) Unwrap() error { return p.error }

func (v *visit[T]) failed(ctx context.Context, err error) {
	f := &failure{
		err: err, object: v.obj.DeepCopyObject().(client.Object), attempt: v.attempt,
		run: controller.ReconcileIDFromContext(ctx), count: 1, at: time.Now(),
	}
	waiting := pacing.IsWaiting(err)
	if v.failure != nil && pacing.IsWaiting(v.failure.err) == waiting {
		f.count = v.failure.count + 1
	}
	if run, ok := runctx.From[reconciling](ctx); ok {
		f.pause = run.PauseAfter(f.count, waiting)
	} else {
		f.pause = pace.DefaultBackoff(f.count)
	}
	v.failure = f
}

// causeOf returns the error in which an attempt ended, if this process saw it.
func (n *notes) causeOf(attempt string) error {
	if n.failure == nil || n.failure.attempt != attempt {
		return nil
	}
	return n.failure.err
}

// holdsBack returns the error of the last failure, for as long as its pause lasts.
func (v *visit[T]) holdsBack(ctx context.Context) error {
	f := v.failure
	if f == nil || time.Since(f.at) >= f.pause {
		return nil
	}
	run, ok := runctx.From[reconciling](ctx)
	switch {
	case f.attempt != "" && v.attempt == "", edited(f.object, v.obj),
		ok && controller.ReconcileIDFromContext(ctx) != f.run && run.EndsPause():
		f.pause = 0
		return nil
	case f.pause == pace.Forever:
		return paused{error: f.err}
	}
	return paused{f.err, max(f.pause-time.Since(f.at), 1)}
}

// edited reports whether someone else has changed the object. Under another builder, nothing else ends a pause.
func edited(before, after client.Object) bool {
	if object.OrderOf(after.GetResourceVersion(), before.GetResourceVersion()) != object.Newer {
		return false
	}
	// An annotation that is only missing does not count, because a cache transform may strip it.
	for key, value := range after.GetAnnotations() {
		if earlier, set := before.GetAnnotations()[key]; !isAttemptKey(key) && (!set || earlier != value) {
			return true
		}
	}
	return compare.Content.Differs(before, after) || !maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!compare.Equal(before.GetOwnerReferences(), after.GetOwnerReferences()) ||
		object.Terminating(before) != object.Terminating(after)
}
