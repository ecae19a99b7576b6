package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

// Instrument lets the builder see what a reconcile reads and writes through the manager's client. With it:
//
//   - the echo of a request's own write passes every rule, if a later run began before the cache held that write;
//   - the first time that the For default drops someone else's status change, a warning names the paths;
//   - on a kind with a ByObject transform, an update that shows only noise passes.
//
// It wraps opts.NewCache and opts.NewClient, so set those first. It sees only calls made with the reconcile's
// context, or one derived from it.
func Instrument(opts manager.Options) manager.Options { return intercept.Options(opts) }
