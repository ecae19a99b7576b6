package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/engine"
)

// Instrument returns manager options that let the builder see what a reconcile reads and writes through the manager's
// client. This adds the following guards:
//
//   - The next reconcile of a request begins only when the cache contains the request's earlier writes, for every kind
//     that the cache holds. It waits at most two minutes, also past its RequeueAfter.
//   - A request is woken regardless of the rule if a relist hid the event from its write, if its write got no answer
//     and the object then changes, or if its reconcile returned no error after a conflict.
//   - An update passes if a cache transform may have stripped the field that changed.
//   - An update that often leads to a write is never postponed.
//
// Instrument wraps opts.NewCache and opts.NewClient, so set those first. A write without the reconcile's context is
// awaited by every reconcile that is running. A read without it is not seen.
func Instrument(opts manager.Options) manager.Options { return engine.Instrument(opts) }
