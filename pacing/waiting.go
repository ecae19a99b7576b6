package pacing

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/runctx"
)

// Waiting returns an error that means that the object is not ready yet, and that this is not a failure. The controller
// reconciles the object again after 1s, 2s, 4s and so on, up to [Policy.PollInterval]. It does not log or count an
// error. An event wakes the object without waiting for the next poll. The arguments work as in fmt.Errorf.
//
// You may wrap the error. If you join it with another error, the reconcile counts as failed. A controller from
// controller-runtime's builder treats it as an ordinary error.
func Waiting(format string, args ...any) error {
	return pace.Waiting{Reason: fmt.Errorf(format, args...)}
}

// IsWaiting reports whether err consists only of errors from [Waiting], which may be wrapped or joined.
func IsWaiting(err error) bool { return pace.IsWaiting(err) }

// NoteWork says that this reconcile had an effect outside the cluster, such as a call that changed a cloud resource.
// The builder cannot see that, and would otherwise postpone the updates that keep leading to it. Do not call it for a
// reconcile that only looked. In a controller from another builder, it does nothing.
func NoteWork(ctx context.Context) {
	if run, ok := runctx.From[interface{ NoteWork() }](ctx); ok {
		run.NoteWork()
	}
}

// DriftAfter returns the result for a successful reconcile, and gives this object its own drift interval d. Use it, for
// example, for an interval from the object's spec. If d is zero or negative, the object gets no drift poll. An override
// or the object's annotation takes precedence over d.
//
// In a controller without pacing, the result is an ordinary RequeueAfter.
func DriftAfter(ctx context.Context, d time.Duration) reconcile.Result {
	d = max(d, 0)
	if run, ok := runctx.From[interface{ SetDrift(time.Duration) }](ctx); ok {
		run.SetDrift(d)
	}
	return reconcile.Result{RequeueAfter: d}
}
