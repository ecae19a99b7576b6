package generation

import (
	"encoding/json"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"example.com/current/filters"
)

func updates(test func(event.UpdateEvent) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: test})
}

func risen(e event.UpdateEvent) bool {
	return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration()
}

func onPurpose(b *builder.Builder, own predicate.Predicate, options []builder.OwnsOption, kind client.Object) {
	b.WithEventFilter(generation).
		Owns(&corev1.Secret{}, updates(func(event.UpdateEvent) bool { return false })).
		Owns(&corev1.Secret{}, builder.WithPredicates(own)).
		Owns(&corev1.Secret{}, options...).
		Owns(&corev1.Secret{}). //nolint:errcheck,quietwatch // Only its creation matters.
		Watches(&corev1.Secret{}, handler.Funcs{}).
		WatchesRawSource(source.Kind(nil, &corev1.Secret{}, nil)).
		Owns(&discoveryv1.EndpointSlice{}).
		Owns(&autoscalingv2.HorizontalPodAutoscaler{}). // It keeps one on newer servers.
		Owns(&corev1.Pod{}).
		Owns(&unstructured.Unstructured{}).
		Owns(kind)
}

func otherWaysThrough(b *builder.Builder, unknown predicate.Predicate, enabled bool) {
	secret := &corev1.Secret{}
	b.Owns(secret, updates(risen)) // want "Secret misses"
	b.Owns(secret, updates(func(e event.UpdateEvent) bool {
		if _, ok := e.ObjectNew.(*appsv1.Deployment); !ok {
			return true
		}
		return risen(e)
	}))
	b.Owns(secret, updates(func(e event.UpdateEvent) bool { return e.ObjectNew.GetGeneration() == 0 || risen(e) }))
	b.Owns(secret, updates(func(e event.UpdateEvent) bool {
		return risen(e) || !reflect.DeepEqual(e.ObjectOld.(*corev1.Secret).Data, e.ObjectNew.(*corev1.Secret).Data)
	}))
	b.Owns(secret, updates(func(e event.UpdateEvent) bool {
		return risen(e) || e.ObjectNew.GetObjectKind().GroupVersionKind().Kind == "Secret"
	}))
	b.Owns(secret, updates(func(e event.UpdateEvent) bool { // Two pointers are never the same.
		return risen(e) || metav1.GetControllerOf(e.ObjectOld) != metav1.GetControllerOf(e.ObjectNew)
	}))
	b.Owns(secret, updates(func(e event.UpdateEvent) (passes bool) {
		defer func() { passes = true }()
		return risen(e)
	}))
	b.Owns(secret, updates(func(e event.UpdateEvent) bool {
		passes := risen(e)
		for key := range e.ObjectNew.GetLabels() {
			if key == "always" {
				passes = true
				break
			}
		}
		return passes
	}))
	b.Owns(secret, builder.WithPredicates(filters.NoStatus(func(_, _ client.Object) bool { return enabled })))
	b.Owns(secret, builder.WithPredicates(predicate.Or(generation, unknown)))
	b.Owns(secret, builder.WithPredicates(predicate.Or(generation, predicate.ResourceVersionChangedPredicate{})))
	b.Owns(secret, builder.WithPredicates(predicate.LabelChangedPredicate{}))
	b.Owns(secret, builder.WithPredicates(generation), builder.WithPredicates()) // The last one counts.
}

func sometimes(mgr ctrl.Manager, enabled bool) error {
	b := ctrl.NewControllerManagedBy(mgr).Owns(&corev1.Secret{})
	if enabled {
		b = b.WithEventFilter(generation)
	}
	return unlessDisabled(b, enabled).Complete(nil)
}

func unlessDisabled(b *builder.Builder, enabled bool) *builder.Builder {
	if !enabled {
		return b
	}
	return b.WithEventFilter(generation)
}

func eitherOr(b *builder.Builder, enabled bool) {
	if enabled {
		b.WithEventFilter(generation)
	} else {
		b.Owns(&corev1.Secret{})
	}
}

type settings struct{ All bool }

func changedLater(b *builder.Builder, data []byte) {
	filters.Replaceable = predicate.Funcs{}
	b.Owns(&corev1.Secret{}, builder.WithPredicates(filters.Replaceable))

	all := false
	b.Owns(&corev1.Secret{}, updates(func(e event.UpdateEvent) bool { return all || risen(e) }))
	all = true

	decoded := &settings{}
	_ = json.Unmarshal(data, decoded)
	b.Owns(&corev1.Secret{}, updates(func(e event.UpdateEvent) bool { return decoded.All || risen(e) }))

	p := &predicate.Funcs{UpdateFunc: risen}
	b.Owns(&corev1.Secret{}, builder.WithPredicates(p))
	p.UpdateFunc = nil
}

func endless(b *builder.Builder) *builder.Builder { return endless(endless(b.Owns(&corev1.Secret{}))) }
