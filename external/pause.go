package external

import (
	"context"
	"maps"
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

// Each attempt writes annotations, and their events wake the controller at once. So the controller's own backoff cannot
// slow a Create that keeps failing, and there is a pause after each failure.

// reconciling is a reconcile of this module's builder.
type reconciling interface {
	PauseAfter(kind schema.GroupKind, annotation string, failures int, waiting bool) time.Duration
	EndsPause() bool
}

// failure is the last error of an object's attempts.
type failure struct {
	err    error
	object client.Object // as it was afterwards
	run    types.UID     // the id of the reconcile
	count  int           // of such errors in a row
	at     time.Time
	pause  time.Duration
}

// paused is the error of an earlier attempt, given again within its pause.
type paused struct {
	error
	left time.Duration // zero if only an event ends the pause
}

func (p paused) Unwrap() error { return p.error }

func (n *notes) failed(ctx context.Context, kind schema.GroupKind, obj client.Object, err error) {
	f := &failure{
		err: err, object: obj.DeepCopyObject().(client.Object), run: controller.ReconcileIDFromContext(ctx),
		count: 1, at: time.Now(),
	}
	waiting := pacing.IsWaiting(err)
	if n.failure != nil && pacing.IsWaiting(n.failure.err) == waiting {
		f.count = n.failure.count + 1
	}
	if run, ok := runctx.From[reconciling](ctx); ok {
		f.pause = run.PauseAfter(kind, CreateAttemptAnnotation, f.count, waiting)
	} else {
		f.pause = pace.DefaultBackoff(f.count)
	}
	n.failure = f
}

// causeOf returns the error in which an attempt ended, if this process saw it.
func (n *notes) causeOf(attempt string) error {
	if n.failure == nil || recordOf(n.failure.object).attempt != attempt {
		return nil
	}
	return n.failure.err
}

// holdsBack returns the failure's error for as long as its pause lasts. F may be nil.
func (f *failure) holdsBack(ctx context.Context, obj client.Object) error {
	if f == nil || time.Since(f.at) >= f.pause {
		return nil
	}
	run, ok := runctx.From[reconciling](ctx)
	switch {
	case f.editedIn(obj), ok && controller.ReconcileIDFromContext(ctx) != f.run && run.EndsPause():
		f.pause = 0
		return nil
	case f.pause == pace.Forever:
		return paused{error: f.err}
	}
	return paused{f.err, max(f.pause-time.Since(f.at), 1)}
}

// editedIn reports whether someone else has changed the object. Under another builder, nothing else ends a pause.
func (f *failure) editedIn(obj client.Object) bool {
	if object.OrderOf(obj.GetResourceVersion(), f.object.GetResourceVersion()) != object.Newer {
		return false
	}
	// An annotation that is only missing does not count, because a cache transform may strip it.
	for key, value := range obj.GetAnnotations() {
		if earlier, set := f.object.GetAnnotations()[key]; key != CreateAttemptAnnotation && (!set || earlier != value) {
			return true
		}
	}
	return compare.Content.Differs(f.object, obj) || !maps.Equal(f.object.GetLabels(), obj.GetLabels()) ||
		!compare.Equal(f.object.GetOwnerReferences(), obj.GetOwnerReferences()) ||
		object.Terminating(f.object) != object.Terminating(obj) ||
		recordOf(f.object).attempt != "" && recordOf(obj).attempt == ""
}
