package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/instrument"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Build builds the controller, adds it to the manager and logs what wakes it. Its error names every mistake
// in the chain, and then nothing was added.
func (b *Builder) Build(r reconcile.Reconciler) (controller.Controller, error) {
	p := b.plan()
	if object.IsNil(r) {
		p.fail(errors.New("the reconciler is nil"))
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
	if instrument.Of(b.mgr) == nil {
		c.GetLogger().Info("Warning: the manager's options did not pass through builder.Instrument, so nothing " +
			"guards against a stale read after the controller's own write, a status that others write, " +
			"or a cache transform that hides a change")
	}
	return c, nil
}

func (b *Builder) assemble(p *plan, r reconcile.Reconciler) (controller.Controller, error) {
	for _, index := range p.indexes {
		if err := index.Prepare(context.Background()); err != nil {
			return nil, fmt.Errorf("%w (install its CRD first)", err)
		}
	}
	options := b.controllerOptions(p)
	run := &runner{
		name: p.name, cluster: b.mgr, observeOnly: b.observeOnly, journal: journal.New(p.name, b.observeOnly),
		reconciler: r, tracker: p.tracker, pacer: b.newPacer(p),
		log: options.LogConstructor(nil), instrumented: instrument.Of(b.mgr) != nil,
	}
	options.Reconciler = run
	inner, err := controller.New(p.name, b.mgr, options)
	if err != nil {
		return nil, err
	}
	if run.instrumented {
		instrument.Of(b.mgr).Journals.Add(run.journal)
	}
	c := quietController{inner, run}
	var sources []source.Source
	for _, w := range p.watches {
		sources = append(sources, w)
	}
	if p.tracker != nil {
		sources = append(sources, b.newReadsSource(p, run))
	}
	for _, src := range slices.Concat(sources, b.sources) {
		if err := c.Watch(src); err != nil {
			return nil, err
		}
	}
	if b.overrides != nil {
		b.overrides.Built(p.name)
		check := overridesCheck{b.overrides}
		// As a source too, so that no reconcile runs before the manager has heard.
		first := source.Func(func(ctx context.Context, _ enqueue.Queue) error { return check.Start(ctx) })
		return c, errors.Join(inner.Watch(first), b.mgr.Add(check))
	}
	return c, nil
}

func (b *Builder) kindConcurrency(p *plan) int {
	if p.primary == nil {
		return 0
	}
	return max(b.mgr.GetControllerOptions().GroupKindConcurrency[p.primary.kind.GroupKind().String()], 0)
}

// controllerOptions fills in what the upstream builder would, so that logs and concurrency stay as they were.
func (b *Builder) controllerOptions(p *plan) controller.Options {
	options := b.options
	if b.logConstructor != nil {
		options.LogConstructor = b.logConstructor
	}
	log := b.mgr.GetLogger().WithValues("controller", p.name)
	var kind string
	if p.primary != nil {
		gvk := p.primary.kind
		kind, log = gvk.Kind, log.WithValues("controllerGroup", gvk.Group, "controllerKind", gvk.Kind)
	}
	options.MaxConcurrentReconciles = cmp.Or(options.MaxConcurrentReconciles, b.kindConcurrency(p))
	if p.pacing != nil {
		p.pacing.Apply(&options)
	}
	if options.LogConstructor == nil {
		base := logr.Logger{}.WithSink(log.GetSink()) // Without log's verbosity, which would count twice.
		options.LogConstructor = func(request *reconcile.Request) logr.Logger {
			if request == nil || log.IsZero() {
				return log
			}
			return log.WithSink(&requestLog{base: base, kind: kind, request: *request})
		}
	}
	return options
}
