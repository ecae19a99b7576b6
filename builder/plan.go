package builder

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/reference"
)

// plan is a chain, checked and with its defaults filled in. Making one changes nothing in the manager.
type plan struct {
	name    string
	primary *watch
	watches []*watch
	indexes []*reference.Index
	extras  []string // what else Describe has to say
	errs    []error
}

// Describe returns each watch and its rule, defaults included, and the mistakes that Build would refuse.
// It is for people: its wording may change.
func (b *Builder) Describe() string {
	p := b.plan()
	lines := slices.Concat([]string{fmt.Sprintf("controller %q", p.name)}, p.lines())
	for _, err := range p.errs {
		lines = append(lines, "mistake: "+errors.Unwrap(err).Error())
	}
	return strings.Join(lines, "\n  ")
}

func (p *plan) lines() (lines []string) {
	for _, w := range p.watches {
		lines = append(lines, w.name+": "+w.rule.String())
	}
	return append(lines, p.extras...)
}

func (b *Builder) plan() *plan {
	p := &plan{name: b.name}
	if object.IsNil(b.mgr) {
		p.fail(errors.New("the manager is nil"))
		return p
	}
	if b.primary != nil {
		if kind, err := object.Kind(b.primary.object, b.mgr.GetScheme()); err == nil && p.name == "" {
			p.name = strings.ToLower(kind.Kind)
		}
		p.primary = b.planWatch(p, *b.primary)
	} else if p.name == "" {
		p.fail(errors.New("it has no name (call For or Named)"))
	}
	for _, d := range b.others {
		b.planWatch(p, d)
	}
	for _, src := range b.sources {
		if object.IsNil(src) {
			p.fail(errors.New("WatchesRawSource: the source is nil"))
		} else {
			p.extras = append(p.extras, "WatchesRawSource "+nameOf(src)+": untouched")
		}
	}
	if b.primary == nil && len(b.others)+len(b.sources) == 0 {
		p.fail(errors.New("nothing would wake it (call For, Watches or WatchesRawSource)"))
	}
	for _, err := range b.errs {
		p.fail(err)
	}
	return p
}

func (b *Builder) planWatch(p *plan, d declaration) *watch {
	w, err := newWatch(b.mgr, d, b.filters)
	if w == nil {
		p.fail(err)
		return nil
	}
	if routing := b.route(p, w, d); routing != nil {
		err = errors.Join(err, w.mistake(routing))
	}
	if err != nil {
		p.fail(err)
	}
	p.add(w)
	return w
}

// route gives the watch its handler.
func (b *Builder) route(p *plan, w *watch, d declaration) error {
	switch {
	case d.method == viaFor:
		w.handler = &handler.EnqueueRequestForObject{}
	case d.method == viaWatches:
		if p.primary != nil {
			w.everyone, _ = handlers.EnqueueAll(b.mgr, p.primary.object)
		}
	case b.primary == nil:
		return fmt.Errorf("%s needs For, to know whom to wake", d.method)
	case p.primary == nil: // Its mistake is reported.
	case d.method == viaOwns:
		var opts []handler.OwnerOption
		if !d.everyOwner {
			opts = append(opts, handler.OnlyControllerOwner())
		}
		w.handler = handler.EnqueueRequestForOwner(b.mgr.GetScheme(), b.mgr.GetRESTMapper(), b.primary.object, opts...)
	case d.method == viaReferenced:
		w.name += " " + d.ref.String()
		index, err := reference.NewIndex(b.mgr, p.primary.object, reference.Reference(d.ref), w.object)
		if err != nil {
			return err
		}
		p.indexes = append(p.indexes, index)
		p.primary.rule.repointed = append(p.primary.rule.repointed, index.Repointed)
		w.handler = enqueue.Objects(w.name, index.Referrers)
	}
	return nil
}

// add numbers a watch whose name another has.
func (p *plan) add(w *watch) {
	base := w.name
	for n := 2; slices.ContainsFunc(p.watches, func(other *watch) bool { return other.name == w.name }); n++ {
		w.name = fmt.Sprintf("%s #%d", base, n)
	}
	p.watches = append(p.watches, w)
}

func (p *plan) fail(err error) { p.errs = append(p.errs, p.named(err)) }

func (p *plan) named(err error) error { return fmt.Errorf("controller %q: %w", p.name, err) }

// nameOf names a user's predicate or source.
func nameOf(v any) string {
	if named, ok := v.(fmt.Stringer); ok && !object.IsNil(v) {
		return named.String()
	}
	name, _, _ := strings.Cut(fmt.Sprintf("%T", v), "[")
	return name
}
