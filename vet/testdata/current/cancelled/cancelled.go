package cancelled

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

type Widget struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status struct{ Phase string }
}

func (w *Widget) DeepCopyObject() runtime.Object { return w }

var ready = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.(*appsv1.Deployment).Status.ReadyReplicas != e.ObjectNew.(*appsv1.Deployment).Status.ReadyReplicas
}}

var phase = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.(*Widget).Status.Phase != e.ObjectNew.(*Widget).Status.Phase
}}

var (
	labels     = predicate.LabelChangedPredicate{}
	generation = predicate.GenerationChangedPredicate{}
)

func reported(b *builder.Builder) {
	b.WithEventFilter(generation).
		Owns(&appsv1.Deployment{}, builder.WithPredicates(ready)).                                // want `Deployment has a predicate \(cancelled/cancelled.go:\d+\) that waits for changes of status, but the event filter \(cancelled/cancelled.go:\d+\) drops them`
		Owns(&corev1.Namespace{}, builder.WithPredicates(labels)).                                // want "changes of labels"
		Owns(&corev1.ConfigMap{}, builder.WithPredicates(predicate.AnnotationChangedPredicate{})) // want "changes of annotations"
}

func silent(b, other, third *builder.Builder, kind client.Object) {
	b.WithEventFilter(generation).
		Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.AnnotationChangedPredicate{})). // That moves its generation.
		Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.Or(ready, generation))).
		Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Owns(&Widget{}, builder.WithPredicates(phase)).                     // It may have no status subresource.
		Owns(&discoveryv1.EndpointSlice{}, builder.WithPredicates(labels)). // That moves its generation.
		Owns(kind, builder.WithPredicates(labels))
	other.WithEventFilter(predicate.Or(generation, labels)).Owns(&corev1.Namespace{}, builder.WithPredicates(labels))

	named := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == "mine" })
	third.WithEventFilter(predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}).
		Owns(&corev1.Secret{}, builder.WithPredicates(named))
}
