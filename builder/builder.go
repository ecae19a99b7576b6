package builder

import (
	"errors"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// Builder builds one controller. Create it with [ControllerManagedBy]. Its methods do not return errors: they collect
// mistakes, and [Builder.Build] returns all of them.
type Builder struct {
	mgr            manager.Manager
	name           string
	primary        *declaration
	others         []declaration
	sources        []source.Source
	filters        []predicate.Predicate
	options        controller.Options
	logConstructor func(*reconcile.Request) logr.Logger
	tracksReads    bool
	readOptions    []tracking.Option
	policy         *pace.Policy
	overrides      *pace.Overrides
	observeOnly    bool
	maxDelay       time.Duration
	skipNoOps      bool
	errs           []error
}

// method is the call that declared a watch.
type method string

const (
	viaFor        method = "For"
	viaOwns       method = "Owns"
	viaWatches    method = "Watches"
	viaReferenced method = "WatchesReferenced"
	viaReads      method = "WatchesReads"
	viaSource     method = "Source"
)

// declaration is a watch as the user wrote it.
type declaration struct {
	settings
	method  method
	object  client.Object
	handler handler.EventHandler
	ref     handlers.Reference
}

// ControllerManagedBy returns a Builder for a controller that mgr will run.
func ControllerManagedBy(mgr manager.Manager) *Builder { return &Builder{mgr: mgr} }

// Named sets the controller's name, which appears in logs and metrics. The default is the For kind in lower case.
func (b *Builder) Named(name string) *Builder {
	b.name = name
	return b
}

// For sets the kind that the controller reconciles. By default, every change wakes it, and a status that keeps changing
// to no effect does so once a minute. For may be called only once.
func (b *Builder) For(object client.Object, opts ...ForOption) *Builder {
	if b.primary != nil {
		return b.fail("For is called twice (watch the second kind with Watches)")
	}
	b.primary = &declaration{settings: gather(opts, ForOption.applyToFor), method: viaFor, object: object}
	return b
}

// Owns watches objects of this kind, and wakes the For object that is their controlling owner. By default, every change
// wakes the owner, and noise that keeps repeating does so once a minute.
func (b *Builder) Owns(object client.Object, opts ...OwnsOption) *Builder {
	return b.declare(declaration{settings: gather(opts, OwnsOption.applyToOwns), method: viaOwns, object: object})
}

// Watches watches objects of this kind, and passes their events to h. By default, it passes every event, and postpones
// only noise that keeps repeating.
func (b *Builder) Watches(object client.Object, h handler.EventHandler, opts ...WatchesOption) *Builder {
	s := gather(opts, WatchesOption.applyToWatches)
	return b.declare(declaration{settings: s, method: viaWatches, object: object, handler: h})
}

// WatchesMetadata is the same as [Builder.Watches] with the option [OnlyMetadata].
func (b *Builder) WatchesMetadata(object client.Object, h handler.EventHandler, opts ...WatchesOption) *Builder {
	return b.Watches(object, h, append([]WatchesOption{OnlyMetadata}, opts...)...)
}

// WatchesReferenced watches objects of target's kind. When one changes, it wakes the For objects that refer to it
// through ref. It also wakes a For object whose own reference changed, regardless of the rule on For.
func (b *Builder) WatchesReferenced(target client.Object, ref handlers.Reference, opts ...WatchesOption) *Builder {
	s := gather(opts, WatchesOption.applyToWatches)
	return b.declare(declaration{settings: s, method: viaReferenced, object: target, ref: ref})
}

// WatchesRawSource adds a source unchanged. The builder applies no event filter to it, and postpones nothing.
func (b *Builder) WatchesRawSource(src source.Source) *Builder {
	b.sources = append(b.sources, src)
	return b
}

// WithEventFilter works as in controller-runtime: p must pass each event of For, Owns, Watches and the targets of
// WatchesReferenced. Without [Builder.Adaptive], nothing that it passes is postponed.
func (b *Builder) WithEventFilter(p predicate.Predicate) *Builder {
	b.filters = append(b.filters, p)
	return b
}

// WithOptions sets the controller's options.
func (b *Builder) WithOptions(options controller.Options) *Builder {
	b.options = options
	return b
}

// WithLogConstructor sets the function that creates the logger for each reconcile.
func (b *Builder) WithLogConstructor(logConstructor func(*reconcile.Request) logr.Logger) *Builder {
	b.logConstructor = logConstructor
	return b
}

// Complete is the same as [Builder.Build], but it does not return the controller.
func (b *Builder) Complete(r reconcile.Reconciler) error {
	_, err := b.Build(r)
	return err
}

func (b *Builder) declare(d declaration) *Builder {
	b.others = append(b.others, d)
	return b
}

func (b *Builder) fail(mistake string) *Builder {
	b.errs = append(b.errs, errors.New(mistake))
	return b
}
