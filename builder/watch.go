package builder

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/echo"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/instrument"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/recovery"
)

// watch is a source of one kind's events, with a rule and a handler.
type watch struct {
	name    string
	cluster cluster.Cluster
	kind    schema.GroupVersionKind
	object  client.Object // as events show it
	rule    *rule
	handler handler.EventHandler
	// everyone stands in for a handler that panics. It may be nil.
	everyone handler.EventHandler

	runner *runner
	ledger *echo.Ledger // nil without Instrument
	source source.SyncingSource

	panics       recovery.Guard
	warnedStatus atomic.Bool
}

// newWatch returns a watch beside its mistakes, unless its kind is unknown.
func newWatch(c cluster.Cluster, d declaration, filters []predicate.Predicate) (*watch, error) {
	kind, err := object.Kind(d.object, c.GetScheme())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.method, err)
	}
	w := &watch{name: string(d.method) + " " + kind.Kind, cluster: c, kind: kind, object: d.object, handler: d.handler}
	if d.onlyMetadata {
		w.object = object.Metadata(kind)
	}
	if object.IsMetadata(w.object) {
		w.name += " (metadata)"
	}
	w.rule, err = newRule(d, filters, w.object)
	w.rule.transformed = instrument.Of(c).Transforms(kind)
	if d.method == viaWatches && object.IsNil(d.handler) {
		err = errors.Join(err, errors.New("the handler is nil"))
	}
	return w, w.mistake(err)
}

func (w *watch) mistake(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("watch on %s: %w", w.kind.Kind, err)
}

func (w *watch) String() string { return w.name }

func (w *watch) Start(ctx context.Context, q enqueue.Queue) error {
	if w.runner.instrumented {
		w.ledger = echo.NewLedger(func(key client.ObjectKey) (string, bool) { return w.cached(ctx, key) }, q.Add)
		w.runner.add(w)
	}
	w.source = source.Kind(w.cluster.GetCache(), w.object, handler.EventHandler(events{w}))
	return w.source.Start(ctx, q)
}

func (w *watch) WaitForSync(ctx context.Context) error { return w.source.WaitForSync(ctx) }

// cached returns the version of an object in the watch's informer, without waiting for that to fill.
func (w *watch) cached(ctx context.Context, key client.ObjectKey) (version string, found bool) {
	c, obj := w.cluster.GetCache(), object.Empty(w.object)
	informer, err := c.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
	if err != nil || !informer.HasSynced() || c.Get(ctx, key, obj, client.UnsafeDisableDeepCopy) != nil {
		return "", false
	}
	return obj.GetResourceVersion(), true
}
