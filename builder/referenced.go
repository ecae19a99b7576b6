package builder

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/engine"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/reference"
	"github.com/quietwatch/quietwatch/predicates"
)

// routeReferenced gives w its handler, and returns a watch for each kind that the reference passes through.
func (b *Builder) routeReferenced(p *plan, w *engine.Watch, d declaration) (middles []*engine.Watch, _ error) {
	w.Name += " " + d.ref.String()
	primary := p.primary
	resolver, err := reference.NewResolver(b.mgr, primary.Object, reference.Reference(d.ref), w.Object)
	if err != nil {
		return nil, err
	}
	for _, index := range resolver.Own {
		if !w.Retiring {
			primary.Rule.Repointed = append(primary.Rule.Repointed, index.Repointed)
		}
	}
	// A kind that may be absent gets its informer from its watch.
	if !primary.Optional {
		p.indexes = append(p.indexes, resolver.Own...)
	}
	if !d.optional {
		p.indexes = append(p.indexes, resolver.Further...)
	}
	wake := func(w *engine.Watch, find reference.Find) {
		w.Handler = primary.EnqueueReferrers(w.Name, find)
		if intercept.Of(b.mgr).HasSelector(w.Kind) {
			p.warn("%s: the cache has a label or field selector for this kind, so a target outside it wakes nobody. "+
				"Make every target match the selector, or widen it", w.Name)
		}
	}
	wake(w, resolver.Referrers)
	for _, m := range resolver.Middles {
		via := declaration{method: viaReferenced, object: m.Object}
		via.optional, via.loud, via.retiring = d.optional, d.loud, d.retiring
		if len(d.when) > 0 { // The target's rule does not fit this kind, but its events must not be postponed either.
			via.when = [][]predicate.Predicate{{predicates.AnythingChanged()}}
		}
		middle, err := newWatch(b.mgr, via, nil)
		if err != nil {
			return nil, err
		}
		middle.Name = fmt.Sprintf("%s (on the way to %s)", middle.Name, w.Kind.Kind)
		middle.Implied = true
		middle.Owned = true // Until it has synced, no lookup passes through it.
		wake(middle, m.Referrers)
		middles = append(middles, middle)
	}
	if optional := append([]*engine.Watch{w}, middles...); d.optional {
		resolver.SetOptional(func(obj client.Object) (served, synced bool) {
			kind, _ := object.Kind(obj, b.mgr.GetScheme())
			for _, each := range optional {
				if each.Kind == kind && kind != primary.Kind {
					return each.Progress()
				}
			}
			return true, true
		})
	}
	return middles, nil
}
