package filters

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"example.com/current/same"
)

var Spec = predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})

var Replaceable predicate.Predicate = predicate.GenerationChangedPredicate{}

type Metadata struct{ predicate.Funcs }

func (Metadata) Update(e event.UpdateEvent) bool {
	if e.ObjectOld == nil || e.ObjectNew == nil {
		return false
	}
	before, after := e.ObjectOld.GetDeletionTimestamp(), e.ObjectNew.GetDeletionTimestamp()
	return before != after || !same.Texts(e.ObjectOld.GetLabels(), e.ObjectNew.GetLabels())
}

type Exception func(before, after client.Object) bool

func NoStatus(exceptions ...Exception) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		if e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() {
			return true
		}
		for _, exception := range exceptions {
			if exception(e.ObjectOld, e.ObjectNew) {
				return true
			}
		}
		return false
	}}
}

func Filtered(b *builder.Builder) *builder.Builder { return b.WithEventFilter(Spec) }

func OwningSecrets(b *builder.Builder) *builder.Builder { return b.Owns(&corev1.Secret{}) }

func OwningOnPurpose(b *builder.Builder) *builder.Builder {
	return b.Owns(&corev1.Secret{}) //nolint:quietwatch
}

func Faulty(b *builder.Builder) {
	b.Owns(&corev1.Secret{}, builder.WithPredicates(Spec)) // want "Secret misses"
}
