package builder

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quietwatch/quietwatch/internal/engine"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/postpone"
	"github.com/quietwatch/quietwatch/internal/reference"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// plan is the Builder's configuration, validated and with defaults filled in. Making one does not change the manager.
type plan struct {
	name     string
	primary  *engine.Watch
	watches  []*engine.Watch
	indexes  []*reference.Index
	tracker  *tracking.Tracker
	pacing   *pace.Resolved
	extras   []string // further lines for Describe
	warnings []string // for set-ups that may be mistakes
	errs     []error

	postponing postpone.Config
}

// Describe lists each watch with its rule and what it postpones, and any mistakes that would make Build fail. The
// text is meant for people, and its wording may change.
func (b *Builder) Describe() string {
	p := b.plan()
	lines := slices.Concat([]string{fmt.Sprintf("controller %q", p.name)}, p.lines())
	for _, warning := range p.warnings {
		lines = append(lines, "warning: "+warning)
	}
	for _, err := range p.errs {
		lines = append(lines, "mistake: "+errors.Unwrap(err).Error())
	}
	return strings.Join(lines, "\n  ")
}

func (p *plan) lines() (lines []string) {
	for _, w := range p.watches {
		lines = append(lines, p.describe(w))
	}
	return append(lines, p.extras...)
}

func (p *plan) describe(w *engine.Watch) string {
	return w.Name + ": " + w.Describe(p.postponing)
}

func (p *plan) checkRetiring(w *engine.Watch) {
	if w.Retiring && w.Rule.Primary {
		p.fail(w.Mistake(errors.New("the For watch cannot be Retiring (pass Retiring to the watch that you plan to delete)")))
	} else if w.Retiring && !p.postponing.ObserveOnly {
		p.fail(w.Mistake(engine.ErrRetiring))
	}
}

func (b *Builder) plan() *plan {
	p := &plan{name: b.name, postponing: postpone.Config{Adaptive: b.maxDelay, ObserveOnly: b.observeOnly}}
	if object.IsNil(b.mgr) {
		p.fail(errors.New("the manager is nil (pass one to ControllerManagedBy)"))
		return p
	}
	if b.primary != nil {
		if kind, err := object.Kind(b.primary.object, b.mgr.GetScheme()); err == nil && p.name == "" {
			p.name = strings.ToLower(kind.Kind)
		}
		p.primary = b.planWatch(p, *b.primary)
	} else if p.name == "" {
		p.fail(errors.New("the controller has no name (call For or Named)"))
	}
	for _, d := range b.others {
		b.planWatch(p, d)
	}
	for _, src := range b.sources {
		if object.IsNil(src) {
			p.fail(errors.New("WatchesRawSource: the source is nil (pass a source, or remove the call)"))
		} else if w, ok := src.(*engine.Watch); ok {
			p.extras = append(p.extras, p.describe(w))
			p.checkRetiring(w)
		} else {
			p.extras = append(p.extras, engine.SourceName(src)+": untouched")
		}
	}
	if b.tracksReads {
		b.planReads(p)
	}
	b.planPacing(p)
	b.planSavings(p)
	if b.primary == nil && len(b.others)+len(b.sources) == 0 {
		p.fail(errors.New("the controller has no watch, so nothing would wake it (call For, Watches or WatchesRawSource)"))
	}
	for _, err := range b.errs {
		p.fail(err)
	}
	return p
}

func (b *Builder) planWatch(p *plan, d declaration) *engine.Watch {
	w, err := newWatch(b.mgr, d, b.filters)
	if w == nil {
		p.fail(err)
		return nil
	}
	p.checkRetiring(w)
	middles, routing := b.route(p, w, d)
	if err := errors.Join(err, w.Mistake(routing)); err != nil {
		p.fail(err)
	}
	for _, each := range append([]*engine.Watch{w}, middles...) {
		p.add(each)
	}
	return w
}

// route gives the watch its handler, and returns any further watches that this needs.
func (b *Builder) route(p *plan, w *engine.Watch, d declaration) ([]*engine.Watch, error) {
	switch {
	case d.method == viaFor:
		w.Handler = &handler.EnqueueRequestForObject{}
	case d.method == viaWatches:
	case b.primary == nil:
		return nil, fmt.Errorf("%s needs For, because it wakes the For objects (call For, or use Watches)", d.method)
	case p.primary == nil: // Its mistake is reported.
	case d.method == viaOwns:
		var opts []handler.OwnerOption
		if !d.everyOwner {
			opts = append(opts, handler.OnlyControllerOwner())
		}
		w.Handler = handler.EnqueueRequestForOwner(b.mgr.GetScheme(), b.mgr.GetRESTMapper(), b.primary.object, opts...)
		w.Owned = true
	case d.method == viaReferenced:
		return b.routeReferenced(p, w, d)
	}
	return nil, nil
}

// add appends a watch to the plan. If its name is already taken, it adds a number to the name.
func (p *plan) add(w *engine.Watch) {
	base := w.Name
	for n := 2; slices.ContainsFunc(p.watches, func(other *engine.Watch) bool { return other.Name == w.Name }); n++ {
		w.Name = fmt.Sprintf("%s #%d", base, n)
	}
	p.watches = append(p.watches, w)
}

func (p *plan) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *plan) fail(err error) { p.errs = append(p.errs, p.named(err)) }

func (p *plan) named(err error) error { return fmt.Errorf("controller %q: %w", p.name, err) }
