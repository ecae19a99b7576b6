package engine

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/recovery"
	"github.com/quietwatch/quietwatch/internal/reference"
)

// Watch is a source of one kind's events, with a rule and a handler.
type Watch struct {
	Name    string
	cluster cluster.Cluster
	Kind    schema.GroupVersionKind
	Object  client.Object // as events show it
	Rule    *Rule
	Handler handler.EventHandler
	// Everyone stands in for a handler that panics. It may be nil.
	Everyone handler.EventHandler

	Optional    bool
	transformed bool // the cache may have stripped what changed
	OwnWrites   OwnWrites
	// tracked says that the handler stands in for the rule, and that an event passes if it wakes someone.
	tracked bool
	// arrived, if set, is called when a kind that was absent is served.
	arrived func(context.Context, enqueue.Queue)

	controller atomic.Pointer[Controller] // nil in another builder's controller
	account    *journal.Watch             // likewise
	ledger     *ledger                    // nil without Instrument
	started    atomic.Bool
	attached   atomic.Bool // it has asked for its informer
	synced     atomic.Bool
	released   chan struct{} // closed when the controller need wait no longer
	failure    error         // set before that

	panics       recovery.Guard
	warnedStatus atomic.Bool
}

// NewWatch returns a watch that passes every event, and has no handler yet. Method is the call that declared it.
func NewWatch(c cluster.Cluster, method string, like client.Object, onlyMetadata bool) (*Watch, error) {
	kind, err := object.Kind(like, c.GetScheme())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	w := &Watch{
		Name: method + " " + kind.Kind, Kind: kind, cluster: c,
		Object:      object.Empty(like), // The caller may go on using its own.
		transformed: intercept.Of(c).Transforms(kind), released: make(chan struct{}),
	}
	w.Rule = &Rule{transformed: w.transformed}
	if onlyMetadata {
		w.Object = object.Metadata(kind)
	}
	if object.IsMetadata(w.Object) {
		w.Name += " (metadata)"
	}
	return w, nil
}

// EnqueueReferrers returns a handler that wakes the objects of this For watch that find returns.
func (w *Watch) EnqueueReferrers(name string, find reference.Find) handler.EventHandler {
	return enqueue.Objects(name, func(ctx context.Context, obj client.Object) ([]client.Object, error) {
		if w.Optional && !w.attached.Load() {
			return nil, nil // Each referrer will wake when its own watch begins.
		}
		return find(ctx, obj)
	})
}

// WakeEveryoneOnArrival makes the watch call Everyone when its kind, having been absent, is served.
func (w *Watch) WakeEveryoneOnArrival() {
	w.arrived = func(ctx context.Context, q enqueue.Queue) {
		w.Everyone.Generic(ctx, event.GenericEvent{Object: w.Object}, q)
	}
}

// judge also passes the end of a pause for an object outside the rule's scope, which another watch had woken.
func (w *Watch) judge(ctx context.Context, e event.UpdateEvent) verdict {
	if w.Rule.Primary && w.controller.Load().pacer.Resumes(e.ObjectOld, e.ObjectNew) {
		return binding
	}
	return w.Rule.judge(ctx, e)
}

// joins gives the watch to a controller, unless it has one.
func (w *Watch) joins(r *Controller) {
	if w.controller.CompareAndSwap(nil, r) {
		w.account = r.journal.Watch(w.Name, w.Describe(), w.Kind)
	}
}

// Describe returns the rule and the options, for people.
func (w *Watch) Describe() string {
	text := w.Rule.String()
	if w.tracked {
		text = "when what was read changes"
	}
	switch w.OwnWrites {
	case IgnoreOwnStatus:
		text += ", ignoring own status writes"
	case IgnoreOwnWrites:
		text += ", ignoring own writes"
	}
	if w.Optional && !w.tracked {
		text += ", optional"
	}
	return text
}

func (w *Watch) log() logr.Logger {
	if r := w.controller.Load(); r != nil {
		return r.log
	}
	return log.Log.WithName("quietwatch")
}

// Mistake says which watch an error is about. It returns nil for nil.
func (w *Watch) Mistake(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("watch on %s: %w", w.Kind.Kind, err)
}

func (w *Watch) String() string { return w.Name }

// lookUp returns an object of the watch's informer, which must not be changed, or nil.
func (w *Watch) lookUp(ctx context.Context, key client.ObjectKey) client.Object {
	obj := object.Empty(w.Object)
	if !w.attached.Load() || w.cluster.GetCache().Get(ctx, key, obj, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return obj
}

// cached returns the version of an object in the watch's informer, without waiting for that to fill.
func (w *Watch) cached(ctx context.Context, key client.ObjectKey) (version string, found bool) {
	if !w.synced.Load() {
		return "", false
	}
	if obj := w.lookUp(ctx, key); obj != nil {
		return obj.GetResourceVersion(), true
	}
	return "", false
}
