package builder

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/engine"
)

// Instrument returns manager options that let the builder see what a reconcile reads and writes through the manager's
// client. A reconcile then [sees its own writes], an update that often leads to a write is never postponed, and the
// controller gets [diagnoses].
//
// Instrument wraps opts.NewCache and opts.NewClient, so set those first.
//
// [sees its own writes]: https://github.com/quietwatch/quietwatch/blob/main/docs/writes.md
// [diagnoses]: https://github.com/quietwatch/quietwatch/blob/main/docs/troubleshooting.md#diagnoses
func Instrument(opts manager.Options) manager.Options { return engine.Instrument(opts) }
