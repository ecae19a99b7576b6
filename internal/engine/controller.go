package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// Config is a controller as the builder has checked it.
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
}

// Controller stands between upstream's controller and the user's reconciler.
type Controller struct {
	name       string
	cluster    cluster.Cluster
	reconciler reconcile.Reconciler
	log        logr.Logger
	journal    *journal.Journal
	pacer      *pace.Pacer
	tracker    *tracking.Tracker // nil without WatchesReads

	instrumented, observeOnly bool

	mu      sync.RWMutex
	watches []*Watch // those with a ledger; only appended to
}

// New makes the controller and adds it to the manager.
func New(mgr manager.Manager, config Config) (controller.Controller, error) {
	options, state := config.Options, intercept.Of(mgr)
	c := &Controller{
		name: config.Name, cluster: mgr, reconciler: config.Reconciler, log: options.LogConstructor(nil),
		journal: journal.New(config.Name, config.ObserveOnly), pacer: newPacer(mgr, config), tracker: config.Tracker,
		instrumented: state != nil, observeOnly: config.ObserveOnly,
	}
	options.Reconciler = c
	upstream, err := controller.New(config.Name, mgr, options)
	if err != nil {
		return nil, err
	}
	if state != nil {
		state.Journals.Add(c.journal)
	}
	built := handle{upstream, c}
	var sources []source.Source
	for _, w := range config.Watches {
		sources = append(sources, w)
	}
	if c.tracker != nil {
		sources = append(sources, c.newReadsSource())
	}
	for _, src := range slices.Concat(sources, config.Sources) {
		if err := built.Watch(src); err != nil {
			return nil, err
		}
	}
	if config.Overrides == nil {
		return built, nil
	}
	config.Overrides.Built(config.Name)
	check := overridesCheck{config.Overrides}
	// It is a source too, so that no reconcile runs before the manager has heard of a mistake.
	first := source.Func(func(ctx context.Context, _ enqueue.Queue) error { return check.Start(ctx) })
	return built, errors.Join(upstream.Watch(first), mgr.Add(check))
}

func newPacer(mgr manager.Manager, config Config) *pace.Pacer {
	pacer := pace.New(config.Pacing)
	if config.Primary != nil {
		pacer.Object = func(ctx context.Context, request reconcile.Request) client.Object {
			return config.Primary.lookUp(ctx, request.NamespacedName)
		}
	}
	if pacer.AllowAnnotations {
		recorder := mgr.GetEventRecorder("quietwatch")
		pacer.Warn = func(obj client.Object, note string) {
			recorder.Eventf(obj, nil, corev1.EventTypeWarning, "InvalidAnnotation", "Reconcile", "%s", note)
		}
	}
	return pacer
}

func (c *Controller) add(w *Watch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches = append(c.watches, w)
}

func (c *Controller) started() []*Watch {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.watches
}

// handle is what Build returns. It passes each source through the engine, those that are added later too.
type handle struct {
	controller.Controller
	engine *Controller
}

func (h handle) Watch(src source.Source) error {
	switch own := src.(type) {
	case *Watch:
		own.joins(h.engine)
	case readsSource: // It gives the controller to each of its watches.
	default:
		src = rawSource{src, h.engine, h.engine.journal.Watch(SourceName(src), "untouched", schema.GroupVersionKind{})}
	}
	return h.Controller.Watch(src)
}

// overridesCheck stops the manager's start, leader or not, if an override has found no controller.
type overridesCheck struct{ *pace.Overrides }

func (c overridesCheck) Start(context.Context) error { return c.Unmatched() }
func (overridesCheck) NeedLeaderElection() bool      { return false }
