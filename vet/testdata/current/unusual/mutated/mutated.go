// Package mutated assigns some field named UpdateFunc through a pointer. That must not affect other values.
package mutated

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"example.com/current/unusual/shared"
)

func refuseUpdates(p *predicate.Funcs) { p.UpdateFunc = func(event.UpdateEvent) bool { return false } }

func onlyDeletes(b *builder.Builder) {
	b.WithEventFilter(predicate.GenerationChangedPredicate{}).
		Watches(&corev1.Secret{}, &handler.Funcs{DeleteFunc: shared.OnDelete.DeleteFunc})
}
