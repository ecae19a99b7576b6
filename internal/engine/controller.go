package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	k8sevents "k8s.io/client-go/tools/events"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/diagnosis"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/metrics"
	"github.com/quietwatch/quietwatch/internal/noop"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/postpone"
	"github.com/quietwatch/quietwatch/internal/reference"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

const sweepInterval = time.Minute

// Config is the configuration of a controller, after the builder has validated it.
type Config struct {
	Name       string
	Reconciler reconcile.Reconciler
	Options    controller.Options

	Primary *Watch   // the For watch, or nil
	Watches []*Watch // including Primary
	Sources []source.Source

	Tracker     *tracking.Tracker // nil without WatchesReads
	Pacing      *pace.Resolved    // nil without pacing
	Overrides   *pace.Overrides   // may be nil
	ObserveOnly bool
	MaxDelay    time.Duration // zero without Adaptive
	SkipNoOps   bool
}

// Controller sits between controller-runtime's controller and the user's reconciler.
type Controller struct {
	name       string
	identity   enqueue.Controller
	cluster    cluster.Cluster
	host       string           // of its API server
	cache      *intercept.Cache // nil without Instrument
	reconciler reconcile.Reconciler
	log        logr.Logger
	recorder   k8sevents.EventRecorder // nil unless annotations are allowed
	primary    *Watch                  // nil with no For

	instrumented, observeOnly, skipsNoOps, needsLeaderElection bool

	gate      *gate
	ledger    ledger
	waits     waits
	habits    noop.Habits[objectID]
	journal   *journal.Journal
	detector  *diagnosis.Detector
	unwatched sync.Map // the informers in which it has looked for an object, although it does not watch them
	damped    prometheus.Counter
	pacer     *pace.Pacer
	postponer *postpone.Postponer
	running   running
	replies   *lru.Cache        // see versionBefore
	tracker   *tracking.Tracker // nil without WatchesReads
	tracked   sync.Map          // object.InformerKey to *Watch

	bookkeeping atomic.Pointer[bookkeeping] // nil until package external records something

	lifetime context.Context // set before the first reconcile

	mu       sync.Mutex // guards the next two, and orders the changes of watches
	declared []*Watch
	rawKinds []schema.GroupKind       // those that raw sources are known to watch
	watches  atomic.Pointer[[]*Watch] // those that the ledger follows
}

// New makes the controller and adds it to the manager.
func New(mgr manager.Manager, config Config) (controller.Controller, error) {
	options := config.Options
	options.DefaultFromConfig(mgr.GetControllerOptions())
	c := &Controller{
		name: config.Name, cluster: mgr, cache: intercept.Of(mgr), reconciler: config.Reconciler,
		log: options.LogConstructor(nil), primary: config.Primary, instrumented: intercept.Of(mgr) != nil,
		observeOnly: config.ObserveOnly, needsLeaderElection: ptr.Deref(options.NeedLeaderElection, true),
		pacer: pace.New(config.Pacing), tracker: config.Tracker,
		skipsNoOps: config.SkipNoOps, replies: lru.New(rememberedReplies),
	}
	c.postponer = postpone.New(postpone.Config{
		Adaptive: config.MaxDelay, Instrumented: c.instrumented, ObserveOnly: c.observeOnly,
	})
	c.host, c.damped = mgr.GetConfig().Host, metrics.Damped.WithLabelValues(c.name)
	c.detector = diagnosis.New(c.name, c.log)
	c.journal = journal.New(c.name, c.observeOnly, c.detector)
	c.identity = enqueue.Controller{Name: c.name, WakeAll: wakeAll(c.primary)}
	c.waits.controller, c.waits.gone = c, lru.New(rememberedDeletions)
	c.gate = newGate(c.name, c.admission)
	c.watches.Store(&[]*Watch{})
	if c.pacer.AllowAnnotations {
		c.recorder = mgr.GetEventRecorder("quietwatch")
	}
	options.Reconciler = c
	putGateBefore(&options, c.gate)
	upstream, err := controller.NewUnmanaged(c.name, options)
	if err != nil {
		return nil, err
	}
	if c.instrumented {
		c.cache.Journals.Add(c.journal)
		intercept.TrafficOf(mgr).Follow() // From now on, so that no write is in flight unseen when the first watch begins.
	}
	if err := upstream.Watch(background{c.start}); err != nil {
		return nil, err
	}
	built := handle{upstream, c}
	var sources []source.Source
	for _, w := range config.Watches {
		sources = append(sources, w)
	}
	for _, src := range append(sources, config.Sources...) {
		if err := built.Watch(src); err != nil {
			return nil, err
		}
	}
	// The manager gets the controller last. If it runs already, it would start one that lacks some of its watches.
	if config.Overrides == nil {
		return built, mgr.Add(upstream)
	}
	config.Overrides.Built(config.Name)
	check := overridesCheck{config.Overrides}
	// The check is also a source, so that no reconcile starts before the manager gets its error.
	first := source.Func(func(ctx context.Context, _ enqueue.Queue) error { return check.Start(ctx) })
	return built, errors.Join(upstream.Watch(background{first}), mgr.Add(check), mgr.Add(upstream))
}

// wakeAll returns a function that enqueues every For object, or nil if they cannot be listed.
func wakeAll(primary *Watch) func(context.Context, enqueue.Queue) {
	if primary == nil {
		return nil
	}
	lister, err := object.NewLister(primary.cluster, primary.Object)
	if err != nil {
		return nil
	}
	all := primary.EnqueueReferrers("EnqueueAll", func(ctx context.Context, _ client.Object) ([]client.Object, error) {
		return lister.Shared(ctx)
	})
	return func(ctx context.Context, q enqueue.Queue) {
		all.Generic(ctx, event.GenericEvent{Object: primary.Object}, q)
	}
}

// background is a source with no events. It is how the engine learns the controller's context.
type background struct{ source.Func }

func (background) String() string { return "quietwatch" }

func (c *Controller) start(ctx context.Context, _ enqueue.Queue) error {
	if c.lifetime = ctx; c.instrumented {
		intercept.TrafficOf(c.cluster).Offer(ctx, c.claim)
	}
	go wait.Until(c.sweep, sweepInterval, ctx.Done())
	return nil
}

// sweep frees the state that no future event will free.
func (c *Controller) sweep() {
	for _, e := range c.ledger.unseen() {
		c.ledger.sweep(e, e.id.watch.peek(e.id.key), c.primary != nil && c.primary.peek(e.request.NamespacedName) == nil)
	}
	c.waits.sweep()
	c.postponer.Sweep()
	c.detector.Sweep()
	c.renew()
	for _, w := range c.watching() {
		w.proofs.Sweep()
	}
}

// addWatch makes the ledger follow the writes to the watch's kind, until ctx ends.
func (c *Controller) addWatch(ctx context.Context, w *Watch) {
	change := func(apply func([]*Watch) []*Watch) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.watches.Store(ptr.To(apply(slices.Clone(c.watching()))))
	}
	change(func(all []*Watch) []*Watch { return append(all, w) })
	context.AfterFunc(ctx, func() {
		change(func(all []*Watch) []*Watch {
			return slices.DeleteFunc(all, func(other *Watch) bool { return other == w })
		})
	})
}

func (c *Controller) watching() []*Watch { return *c.watches.Load() }

// handle is what Build returns. It passes each source through the engine, including sources that are added later.
type handle struct {
	controller.Controller
	engine *Controller
}

func (h handle) Watch(src source.Source) error {
	if w, ok := src.(*Watch); ok {
		w.join(h.engine)
		return h.Controller.Watch(w)
	}
	if trigger := reference.TriggerOf(src); trigger != nil {
		trigger.Announce(h.engine.needsLeaderElection)
	}
	if kind, err := object.Kind(watchedBy(src), h.engine.cluster.GetScheme()); err == nil {
		h.engine.mu.Lock()
		h.engine.rawKinds = append(h.engine.rawKinds, kind.GroupKind())
		h.engine.mu.Unlock()
	}
	entry := h.engine.journal.Watch(SourceName(src), "untouched", schema.GroupVersionKind{}, journal.Traits{})
	return h.Controller.Watch(rawSource{src, h.engine, entry})
}

// overridesCheck makes the manager fail to start, on every replica, if an override matches no controller.
type overridesCheck struct{ *pace.Overrides }

func (c overridesCheck) Start(context.Context) error { return c.Unmatched() }
func (overridesCheck) NeedLeaderElection() bool      { return false }
