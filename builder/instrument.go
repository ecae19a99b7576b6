package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

// Instrument lets the builder see what a reconcile reads and writes through the manager's client. With it:
//
//   - a request's next reconcile begins only when the cache holds its earlier writes, for every kind that the
//     controller watches or tracks. It waits at most five seconds, or until its RequeueAfter falls due;
//   - a request wakes whatever the rule if a relist hid its write, a write got no answer and the object then changes,
//     or it returned no error after a conflict;
//   - an update passes if a cache transform may have stripped what changed;
//   - the first time that the For default drops a change of status, a warning says so.
//
// It wraps opts.NewCache and opts.NewClient, so set those first. It sees only calls made with the reconcile's
// context, or one derived from it.
func Instrument(opts manager.Options) manager.Options { return intercept.Options(opts) }
