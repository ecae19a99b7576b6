//go:build go1.27

package promoted

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

type filter struct{ predicate.Funcs }

type settings struct{ All bool }

type configured struct {
	predicate.Funcs
	settings
}

func (c configured) Update(e event.UpdateEvent) bool { return c.All || moved(e) }

func moved(e event.UpdateEvent) bool { return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() }

func setUp(b *builder.Builder) {
	b.Owns(&corev1.Secret{}, builder.WithPredicates(filter{UpdateFunc: moved})) // want "misses every edit"
	b.Owns(&corev1.Secret{}, builder.WithPredicates(configured{All: true}))
}
