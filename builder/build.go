package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/engine"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Build builds the controller, adds it to the manager and logs what wakes it. If the calls to the Builder contain
// mistakes, the error lists all of them, and nothing is added to the manager.
func (b *Builder) Build(r reconcile.Reconciler) (controller.Controller, error) {
	p := b.plan()
	if object.IsNil(r) {
		p.fail(errors.New("the reconciler is nil (pass one to Build or Complete)"))
	}
	if b.options.Reconciler != nil {
		p.fail(errors.New("WithOptions sets a reconciler (pass it to Build or Complete only)"))
	}
	if len(p.errs) > 0 {
		return nil, errors.Join(p.errs...)
	}
	c, err := b.assemble(p, r)
	if err != nil {
		return nil, p.named(err)
	}
	c.GetLogger().Info("Built a quiet controller", "wakes", p.lines())
	if intercept.Of(b.mgr) == nil {
		p.warn("the manager's options did not pass through builder.Instrument, so the builder cannot see this " +
			"controller's writes. A reconcile may read a cache that lacks them, and a status that keeps changing may wait " +
			"for up to a minute although it matters. Instrument avoids both. Pass the options through it when you create " +
			"the manager")
	}
	for _, warning := range p.warnings {
		c.GetLogger().Info("Warning: " + warning)
	}
	return c, nil
}

func (b *Builder) assemble(p *plan, r reconcile.Reconciler) (controller.Controller, error) {
	for _, index := range p.indexes {
		if err := index.Prepare(context.Background()); err != nil {
			return nil, fmt.Errorf("%w (install its CRD first)", err)
		}
	}
	return engine.New(b.mgr, engine.Config{
		Name: p.name, Reconciler: r, Options: b.controllerOptions(p),
		Primary: p.primary, Watches: p.watches, Sources: b.sources,
		Tracker: p.tracker, Pacing: p.pacing, Overrides: b.overrides, ObserveOnly: b.observeOnly,
		MaxDelay: b.maxDelay, SkipNoOps: b.skipNoOps,
	})
}

func (b *Builder) kindConcurrency(p *plan) int {
	if p.primary == nil {
		return 0
	}
	return max(b.mgr.GetControllerOptions().GroupKindConcurrency[p.primary.Kind.GroupKind().String()], 0)
}

// controllerOptions sets the same defaults as controller-runtime's builder, so that logs and concurrency do not change.
func (b *Builder) controllerOptions(p *plan) controller.Options {
	options := b.options
	if b.logConstructor != nil {
		options.LogConstructor = b.logConstructor
	}
	log := b.mgr.GetLogger().WithValues("controller", p.name)
	var kind string
	if p.primary != nil {
		gvk := p.primary.Kind
		kind, log = gvk.Kind, log.WithValues("controllerGroup", gvk.Group, "controllerKind", gvk.Kind)
	}
	options.MaxConcurrentReconciles = cmp.Or(options.MaxConcurrentReconciles, b.kindConcurrency(p))
	if p.pacing != nil {
		p.pacing.Apply(&options)
	}
	if options.LogConstructor == nil {
		options.LogConstructor = func(request *reconcile.Request) logr.Logger {
			switch {
			case request == nil:
				return log
			case kind == "":
				return log.WithValues("namespace", request.Namespace, "name", request.Name)
			}
			ref := klog.KRef(request.Namespace, request.Name)
			return log.WithValues(kind, ref, "namespace", request.Namespace, "name", request.Name)
		}
	}
	return options
}
