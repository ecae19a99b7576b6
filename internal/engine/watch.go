package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/kindcheck"
	"github.com/quietwatch/quietwatch/internal/noop"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/postpone"
	"github.com/quietwatch/quietwatch/internal/recovery"
	"github.com/quietwatch/quietwatch/internal/reference"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// Watch is a source of one kind's events, with a rule and a handler. The builder sets its exported fields.
type Watch struct {
	Name      string
	Kind      schema.GroupVersionKind
	Object    client.Object // an empty one, as events show it
	Rule      *Rule
	Handler   handler.EventHandler
	Optional  bool
	OwnWrites OwnWrites
	// Owned is true if every For object must be woken when the kind becomes available after being absent.
	Owned bool
	// Retiring says that every event counts as one that the rules would drop.
	Retiring bool
	// Implied is true if the user has not declared it, and so cannot give it a rule.
	Implied bool

	cluster cluster.Cluster
	cache   *intercept.Cache // nil without Instrument
	tracked *tracking.Kind   // nil unless WatchesReads started it
	stop    func()           // likewise

	controller atomic.Pointer[Controller] // nil in another builder's controller
	started    atomic.Bool
	released   chan struct{} // closed when the controller no longer needs to wait
	failure    error         // set before that

	// These are set before attached is, and do not change afterwards.
	lifetime   context.Context
	journal    *journal.Watch // nil in another builder's controller
	informer   *intercept.Informer
	namespaced bool

	attached  atomic.Bool // it has asked for its informer
	synced    atomic.Bool
	lastEvent uint64 // guarded by the ledger's lock

	traffic  *intercept.Traffic // nil without Instrument
	proofs   noop.Proofs
	progress progress // kept only under ObserveOnly

	panics    recovery.Guard
	undecided kindcheck.Checks // those that an object may still fail
}

// NewWatch returns a watch that passes every event, and has no handler yet. Method is the call that declared it.
func NewWatch(c cluster.Cluster, method string, like client.Object, onlyMetadata bool) (*Watch, error) {
	kind, err := object.Kind(like, c.GetScheme())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	if onlyMetadata {
		like = object.Metadata(kind)
	}
	return newWatch(c, method, object.Empty(like), kind), nil // The caller may go on using its own object.
}

func newWatch(c cluster.Cluster, method string, empty client.Object, kind schema.GroupVersionKind) *Watch {
	w := &Watch{
		Name: method + " " + kind.Kind, Kind: kind, Object: empty,
		cluster: c, cache: intercept.Of(c), released: make(chan struct{}),
		traffic: intercept.TrafficOf(c),
	}
	if w.Rule = (&Rule{transform: w.cache.TransformOf(kind)}); object.IsMetadata(empty) {
		w.Name += " (metadata)"
	}
	return w
}

// EnqueueReferrers returns a handler that wakes the objects of this For watch that find returns, unless the watch
// excludes them.
func (w *Watch) EnqueueReferrers(name string, find reference.Find) handler.EventHandler {
	return enqueue.Objects(name, func(ctx context.Context, obj client.Object) ([]client.Object, error) {
		if w.Optional && !w.attached.Load() {
			return nil, nil // Each referrer will wake when its own watch begins.
		}
		found, err := find(ctx, obj)
		return slices.DeleteFunc(found, w.Rule.excludes), err
	})
}

// join assigns the watch to a controller, unless it already has one.
func (w *Watch) join(c *Controller) {
	if w.controller.CompareAndSwap(nil, c) {
		w.joinJournal(c)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.declared = append(c.declared, w)
	}
}

// joinJournal makes the watch show on the page and in the metrics.
func (w *Watch) joinJournal(c *Controller) {
	traits := journal.Traits{Primary: w.Rule.Primary}
	if w.tracked == nil && !w.Implied && !w.Retiring {
		traits.Base = w.Rule.code()
	}
	w.journal = c.journal.Watch(w.Name, w.Describe(c.postponer.Config), w.Kind, traits)
	if enqueue.Announce(c.name, w.Handler); c.instrumented {
		c.journal.ExpectWrites(w.Kind.GroupKind())
	}
}

// Describe returns the rule and the options as text, as they apply in a controller with these settings.
func (w *Watch) Describe(config postpone.Config) string {
	text := w.Rule.describe()
	if w.tracked != nil {
		text = "when what was read changes"
	}
	text += config.Reach(w.settings()).Describe()
	if w.Retiring {
		text += ", retiring"
	}
	switch w.OwnWrites {
	case IgnoreOwnStatus:
		text += ", ignoring own status writes"
	case IgnoreOwnWrites:
		text += ", ignoring own writes"
	}
	if w.Optional && w.tracked == nil {
		text += ", optional"
	}
	return text
}

// Mistake adds the watch's kind to an error. It returns nil if err is nil.
func (w *Watch) Mistake(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("watch on %s: %w", w.Kind.Kind, err)
}

func (w *Watch) String() string { return w.Name }

func (w *Watch) log() logr.Logger {
	if c := w.controller.Load(); c != nil {
		return c.log
	}
	return log.Log.WithName("quietwatch")
}

func (w *Watch) informerKey() object.InformerKey {
	return object.InformerKey{Form: object.FormOf(w.Object), Kind: w.Kind}
}

// get returns an object of the watch's informer, which must not be changed, or nil. It waits for the informer to
// sync, so it is not for an informer's goroutine.
func (w *Watch) get(key client.ObjectKey) client.Object {
	if !w.attached.Load() {
		return nil
	}
	return object.Cached(w.lifetime, w.cluster.GetCache(), w.Object, key)
}

// peek is like get, but it never waits.
func (w *Watch) peek(key client.ObjectKey) client.Object {
	if key.Name == "" || !w.synced.Load() || w.informer.Removed() {
		return nil
	}
	return w.get(key)
}

// Progress reports whether the watch has found its kind served, and whether it has handled its first list.
func (w *Watch) Progress() (served, synced bool) { return w.attached.Load(), w.synced.Load() }

// selects reports whether the cache would hold obj.
func (w *Watch) selects(obj client.Object) bool { return w.cache.Selects(w.Kind, obj, w.namespaced) }

// keyOf drops the namespace of a cluster-scoped object, as a client does.
func (w *Watch) keyOf(key client.ObjectKey) client.ObjectKey {
	if !w.namespaced {
		key.Namespace = ""
	}
	return key
}
