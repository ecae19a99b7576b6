package pacing

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/runctx"
)

// Waiting says that the object is not ready yet, and that this is no failure. The controller looks again after
// 1s, 2s, 4s and so on up to the PollInterval, with no error log or error count. An event wakes it at once.
//
// It may be wrapped. Joined with a real error, it is that error. To upstream's builder it is an ordinary error.
func Waiting(format string, args ...any) error {
	return pace.Waiting{Reason: fmt.Errorf(format, args...)}
}

// IsWaiting reports whether err is a [Waiting], or several, and nothing else.
func IsWaiting(err error) bool { return pace.IsWaiting(err) }

// DriftAfter returns the result of a success after which this object has a drift interval of its own, as from its
// spec. Zero is never. An override or the object's annotation comes first.
//
// In a controller with no pacing it is a plain RequeueAfter.
func DriftAfter(ctx context.Context, d time.Duration) reconcile.Result {
	d = max(d, 0)
	if run, ok := runctx.From[interface{ SetDrift(time.Duration) }](ctx); ok {
		run.SetDrift(d)
	}
	return reconcile.Result{RequeueAfter: d}
}
