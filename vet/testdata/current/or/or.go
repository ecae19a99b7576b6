package or

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

var (
	generation = predicate.GenerationChangedPredicate{}
	deletes    = predicate.Funcs{DeleteFunc: func(event.DeleteEvent) bool { return true }}
)

func reported(b *builder.Builder, kind client.Object) {
	b.
		Owns(kind, builder.WithPredicates(predicate.Or(generation, deletes))).                                       // want `the Or \(or/or.go:\d+\) passes every update.*one of its Funcs \(or/or.go:\d+\) has no UpdateFunc`
		Owns(&corev1.Secret{}, builder.WithPredicates(predicate.And(predicate.Or(&predicate.Funcs{}, generation)))). // want "passes every update"
		WithEventFilter(predicate.Or(predicate.LabelChangedPredicate{}, deletes))                                    // want "passes every update"
}

func silent(b *builder.Builder, unknown predicate.Predicate) {
	onlyDeletes := deletes
	onlyDeletes.UpdateFunc = func(event.UpdateEvent) bool { return false }
	b.
		Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.Or(generation, onlyDeletes))).
		Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.And(generation, deletes))).
		Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.Or(deletes, deletes))).
		Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.Or(generation, deletes, unknown)))
}
