package old

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"example.com/old/filters"
)

// In v0.17, a source gets its handler and its predicates later, and event filters apply to a raw source.

func withBuilder(b *builder.Builder) {
	b.
		WithEventFilter(filters.Spec()).
		WatchesRawSource(source.Kind(nil, &corev1.Secret{}), nil). // want "Secret misses"
		Owns(&corev1.ConfigMap{})                                  // want "ConfigMap misses"
}

func withController(c controller.Controller) {
	_ = c.Watch(source.Kind(nil, &corev1.Secret{}), nil, predicate.GenerationChangedPredicate{}) // want "Secret misses"
	_ = c.Watch(source.Kind(nil, &corev1.Secret{}), nil)
}
