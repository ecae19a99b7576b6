package builder

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/metrics"
)

// quietController passes each source through its runner, those that are added later too.
type quietController struct {
	controller.Controller
	runner *runner
}

func (c quietController) Watch(src source.Source) error {
	switch own := src.(type) {
	case *watch:
		own.joins(c.runner)
	case readsSource: // It gives the runner to each of its watches.
	default:
		src = rawSource{src, c.runner, c.runner.journal.Watch(rawName(src), "untouched", schema.GroupVersionKind{})}
	}
	return c.Controller.Watch(src)
}

// rawSource filters nothing, and only lets the runner see what is added.
type rawSource struct {
	inner   source.Source
	runner  *runner
	account *journal.Watch
}

// rawName becomes a metric's label, so it cannot be any String: some hold an address, or an object's name.
func rawName(src source.Source) string {
	if kind, ok := strings.CutPrefix(nameOf(src), "kind source: "); ok {
		return "WatchesRawSource " + kind
	}
	return "WatchesRawSource " + typeName(src)
}

func (s rawSource) Start(ctx context.Context, q enqueue.Queue) error {
	why := &journal.Occasion{Watch: s.account, Event: journal.Generic}
	if _, ok := s.inner.(*handlers.Trigger); ok {
		why.Event = journal.Trigger
	}
	q = s.runner.admitting(ctx, q, why)
	counted := enqueue.Intercept(q, func(opts priorityqueue.AddOpts, request reconcile.Request) {
		s.account.Count(true)
		enqueue.Add(q, opts, request)
	})
	return s.inner.Start(metrics.WithController(ctx, s.runner.name), counted)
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
