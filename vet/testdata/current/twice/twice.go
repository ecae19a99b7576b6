// Package twice has one option that two controllers share. Its caller gets no second report.
package twice

import (
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

var generation = builder.WithPredicates(predicate.GenerationChangedPredicate{})

func First(mgr ctrl.Manager) {
	ctrl.NewControllerManagedBy(mgr).Owns(&corev1.Secret{}, generation) // want "misses every edit"
}

func Second(mgr ctrl.Manager) {
	ctrl.NewControllerManagedBy(mgr).Owns(&corev1.Secret{}, generation) // want "misses every edit"
}
