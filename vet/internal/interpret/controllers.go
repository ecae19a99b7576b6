package interpret

import (
	"cmp"
	"maps"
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

// Siblings returns the controller's watches that may be on the same kind, this one included. The result is nil if the
// kind may be the controller's own, or if something out of sight may wake the controller.
func (w *Watch) Siblings() []*Watch {
	b := w.controller
	all := slices.Concat(b.watches, b.sources)
	own := slices.DeleteFunc(slices.Clone(all), func(other *Watch) bool { return !other.primary })
	if len(own) == 0 {
		own = slices.DeleteFunc(slices.Clone(all), func(other *Watch) bool { return !other.enqueuesSelf })
	}
	mayBeSame := func(other *Watch) bool { return other.Type == w.Type || other.Type == "" }
	observed := b.observesOnly && slices.ContainsFunc(w.Own, func(f Filter) bool { return f.Rule })
	if b.incomplete || observed || len(own) == 0 || slices.ContainsFunc(own, mayBeSame) {
		return nil
	}
	return slices.DeleteFunc(all, func(other *Watch) bool { return !mayBeSame(other) })
}

// escape notes that code out of sight may add watches to the builders and controllers in these values.
func escape(values ...value) {
	for _, v := range values {
		switch v := v.(type) {
		case *builder:
			v.incomplete = true
		case *list:
			escape(v.items...)
		case *record:
			escape(slices.Collect(maps.Values(v.fields))...)
		}
	}
}
