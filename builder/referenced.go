package builder

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/reference"
)

// routeReferenced gives w its handler, and returns a watch for each kind that the reference passes through.
func (b *Builder) routeReferenced(p *plan, w *watch, d declaration) (middles []*watch, _ error) {
	w.name += " " + d.ref.String()
	primary := p.primary
	resolver, err := reference.NewResolver(b.mgr, primary.object, reference.Reference(d.ref), w.object)
	if err != nil {
		return nil, err
	}
	for _, index := range resolver.Own {
		primary.rule.repointed = append(primary.rule.repointed, index.Repointed)
	}
	// A kind that may be absent gets its informer from its watch.
	if !primary.optional {
		p.indexes = append(p.indexes, resolver.Own...)
	}
	if !d.optional {
		p.indexes = append(p.indexes, resolver.Further...)
	}
	wake := func(w *watch, find reference.Find) {
		w.handler = enqueue.Objects(w.name, func(ctx context.Context, obj client.Object) ([]client.Object, error) {
			if primary.optional && !primary.attached.Load() {
				return nil, nil // Each referrer will wake when its own watch begins.
			}
			return find(ctx, obj)
		})
	}
	wake(w, resolver.Referrers)
	for _, m := range resolver.Middles {
		via := declaration{method: viaReferenced, object: m.Object, settings: settings{optional: d.optional}}
		middle, err := newWatch(b.mgr, via, nil)
		if err != nil {
			return nil, err
		}
		middle.name = fmt.Sprintf("%s (on the way to %s)", middle.name, w.kind.Kind)
		wake(middle, m.Referrers)
		middles = append(middles, middle)
	}
	return middles, nil
}
