package builder

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/go-logr/logr"

	"github.com/quietwatch/quietwatch/internal/echo"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/instrument"
	"github.com/quietwatch/quietwatch/internal/journal"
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

	optional    bool
	transformed bool // the cache may have stripped what changed
	ownWrites   ownWrites
	// tracked says that the handler stands in for the rule, and that an event passes if it wakes someone.
	tracked bool
	// arrived, if set, is called when a kind that was absent is served.
	arrived func(context.Context, enqueue.Queue)

	runner   atomic.Pointer[runner] // nil in another builder's controller
	account  *journal.Watch         // likewise
	ledger   *echo.Ledger           // nil without Instrument
	started  atomic.Bool
	attached atomic.Bool // it has asked for its informer
	synced   atomic.Bool
	released chan struct{} // closed when the controller need wait no longer
	failure  error         // set before that

	panics       recovery.Guard
	warnedStatus atomic.Bool
}

// newWatch returns a watch beside its mistakes, unless its kind is unknown.
func newWatch(c cluster.Cluster, d declaration, filters []predicate.Predicate) (*watch, error) {
	kind, err := object.Kind(d.object, c.GetScheme())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.method, err)
	}
	w := &watch{
		name: string(d.method) + " " + kind.Kind, cluster: c, kind: kind, handler: d.handler,
		object:   object.Empty(d.object), // The caller may go on using its own.
		optional: d.optional, transformed: instrument.Of(c).Transforms(kind), released: make(chan struct{}),
	}
	if d.onlyMetadata {
		w.object = object.Metadata(kind)
	}
	if object.IsMetadata(w.object) {
		w.name += " (metadata)"
	}
	w.rule, err = newRule(d, filters, w.object)
	w.rule.transformed = w.transformed
	if (d.method == viaWatches || d.method == viaSource) && object.IsNil(d.handler) {
		err = errors.Join(err, errors.New("the handler is nil"))
	} else if checked, ok := d.handler.(enqueue.Checked); ok {
		err = errors.Join(err, checked.Check(w.object))
	}
	if d.ignoreOwnWrites {
		if w.ownWrites = ignoreOwnWrites; d.method == viaFor {
			w.ownWrites = ignoreOwnStatus
		}
		if instrument.Of(c) == nil {
			err = errors.Join(err, needsInstrument("IgnoreOwnWrites"))
		}
	}
	return w, w.mistake(err)
}

// judge also passes the end of a pause for an object outside the rule's scope, which another watch had woken.
func (w *watch) judge(ctx context.Context, e event.UpdateEvent) verdict {
	if w.rule.primary && w.runner.Load().pacer.Resumes(e.ObjectOld, e.ObjectNew) {
		return binding
	}
	return w.rule.judge(ctx, e)
}

// joins gives the watch to a controller, unless it has one.
func (w *watch) joins(r *runner) {
	if w.runner.CompareAndSwap(nil, r) {
		w.account = r.journal.Watch(w.name, w.describe(), w.kind)
	}
}

func (w *watch) describe() string {
	text := w.rule.String()
	if w.tracked {
		text = "when what was read changes"
	}
	switch w.ownWrites {
	case ignoreOwnStatus:
		text += ", ignoring own status writes"
	case ignoreOwnWrites:
		text += ", ignoring own writes"
	}
	if w.optional && !w.tracked {
		text += ", optional"
	}
	return text
}

func (w *watch) log() logr.Logger {
	if r := w.runner.Load(); r != nil {
		return r.log
	}
	return log.Log.WithName("quietwatch")
}

func (w *watch) mistake(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("watch on %s: %w", w.kind.Kind, err)
}

func (w *watch) String() string { return w.name }

// lookUp returns an object of the watch's informer, which must not be changed, or nil.
func (w *watch) lookUp(ctx context.Context, key client.ObjectKey) client.Object {
	obj := object.Empty(w.object)
	if !w.attached.Load() || w.cluster.GetCache().Get(ctx, key, obj, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return obj
}

// cached returns the version of an object in the watch's informer, without waiting for that to fill.
func (w *watch) cached(ctx context.Context, key client.ObjectKey) (version string, found bool) {
	if !w.synced.Load() {
		return "", false
	}
	if obj := w.lookUp(ctx, key); obj != nil {
		return obj.GetResourceVersion(), true
	}
	return "", false
}
