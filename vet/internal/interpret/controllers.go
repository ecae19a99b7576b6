package interpret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

// channel is a source that has no events of the cluster.
type channel struct{ known }

// withoutBuilder carries out a call that makes a controller, a source or a reconciler.
func (m *machine) withoutBuilder(fn *function, c call) (result value, ok bool) {
	switch last := len(c.args) - 1; strings.TrimPrefix(fn.id, ir.Upstream) {
	case "reconcile.AsReconciler":
		return c.args[last], true
	case "controller.New", "controller.NewUnmanaged":
		b := m.newBuilder()
		b.reconciler = m.field(c.args[last], "Reconciler", ir.Site{})
		return &list{items: []value{b, nil}}, true
	case "source.Channel":
		return channel{}, true
	case "source.Kind":
		if len(c.args) == 2 {
			return &source{object: c.args[1]}, true
		}
		w := m.watch(m.newBuilder(), c.args[1], c)
		w.Own = m.filters(c.args[last], c)
		return w, true
	case "controller.Controller.Watch":
		added := c.args[0]
		if src, ok := added.(*source); ok && len(c.args) == 3 {
			w := m.watch(m.newBuilder(), src.object, c)
			w.Own, added = m.filters(c.args[last], c), w
		}
		if b, ok := fn.receiver[0].(*builder); ok {
			b.addSource(added)
		}
		return nil, true
	}
	return nil, false
}

func (b *builder) addSource(src value) {
	switch src := src.(type) {
	case *Watch:
		src.controller, b.sources = b, append(b.sources, src)
	case channel:
	default:
		b.incomplete = true
	}
}

// Reconciler returns the ID of the controller's Reconcile, and where the controller gets it. The ID is "" if it is not
// known.
func (w *Watch) Reconciler() (id string, site ir.Site) {
	switch r := w.controller.reconciler.(type) {
	case reconciler:
		return r.id, r.site
	case *function:
		return cmp.Or(r.id, r.literal), w.Site
	}
	return "", ir.Site{}
}

// Siblings returns the controller's watches that may be on the same kind, this one included. All is what [Watches]
// has returned. The result is nil if the kind is the controller's own, or if its watches are not known for certain.
func (w *Watch) Siblings(all []*Watch) []*Watch {
	b := w.controller
	siblings := slices.Concat(b.watches, b.sources)
	hasFor := slices.ContainsFunc(siblings, func(other *Watch) bool { return other.primary })
	isOwn := func(other *Watch) bool {
		return other.Type == w.Type && (other.primary || !hasFor && other.enqueuesSelf)
	}
	observed := b.observesOnly && slices.ContainsFunc(w.Own, func(f Filter) bool { return f.Rule })
	if b.incomplete || observed || slices.ContainsFunc(siblings, isOwn) {
		return nil
	}
	// A watch that has no known controller may be added to this one later.
	attached := map[string]bool{}
	for _, other := range all {
		attached[other.Site.Text] = attached[other.Site.Text] || other.controller.reconciler != nil ||
			other.controller.endings > 0
	}
	for _, other := range all {
		if !attached[other.Site.Text] && other.Type == w.Type {
			siblings = append(siblings, other)
		}
	}
	return slices.DeleteFunc(siblings, func(other *Watch) bool { return other.Type != w.Type && other.Type != "" })
}
