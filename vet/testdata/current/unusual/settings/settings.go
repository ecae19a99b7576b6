// Package settings has variables that the command assigns, as docs/vet.md allows.
package settings

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

var Extra = []predicate.Predicate{}

var EveryUpdate = false

func Setup(b, other *builder.Builder) {
	b.Owns(&corev1.Secret{}, builder.WithPredicates(predicate.Or(append(Extra, predicate.GenerationChangedPredicate{})...)))
	if !EveryUpdate {
		other.WithEventFilter(predicate.GenerationChangedPredicate{})
	}
	other.Owns(&corev1.ConfigMap{})
}
