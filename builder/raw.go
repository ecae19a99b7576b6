package builder

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
)

// quietController passes each source through its runner, those that are added later too.
type quietController struct {
	controller.Controller
	runner *runner
}

func (c quietController) Watch(src source.Source) error {
	switch own := src.(type) {
	case *watch:
		own.runner.CompareAndSwap(nil, c.runner)
	case readsSource: // It gives the runner to each of its watches.
	default:
		src = rawSource{src, c.runner}
	}
	return c.Controller.Watch(src)
}

// rawSource filters nothing, and only lets the runner see what is added.
type rawSource struct {
	inner  source.Source
	runner *runner
}

func rawName(src source.Source) string { return "WatchesRawSource " + nameOf(src) }

func (s rawSource) Start(ctx context.Context, q enqueue.Queue) error {
	return s.inner.Start(ctx, s.runner.admitting(ctx, q, occasion{watch: rawName(s.inner)}))
}

func (s rawSource) WaitForSync(ctx context.Context) error {
	if syncing, ok := s.inner.(source.SyncingSource); ok {
		return syncing.WaitForSync(ctx)
	}
	return nil
}

func (s rawSource) String() string { return nameOf(s.inner) }

// Unwrap lets the test harness wait for a source that starts in the background.
func (s rawSource) Unwrap() source.Source { return s.inner }
