// Package unusual holds less common ways to set up a controller.
package unusual

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"example.com/current/unusual/shared"
)

var generation = predicate.GenerationChangedPredicate{}

func changedKeys(before, after map[string][]byte, ignored []string) (keys []string) {
next:
	for key, data := range after {
		for _, prefix := range ignored {
			if strings.HasPrefix(key, prefix) {
				continue next
			}
		}
		if !bytes.Equal(before[key], data) {
			keys = append(keys, key)
		}
	}
	return keys
}

// A function with a label does not return an empty list.
func labelledLoop(b *builder.Builder) {
	data := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return len(changedKeys(e.ObjectOld.(*corev1.Secret).Data, e.ObjectNew.(*corev1.Secret).Data, nil)) > 0
	}}
	b.Owns(&corev1.Secret{}, builder.WithPredicates(predicate.Or(generation, data)))
}

func forLevel(level int) (all []predicate.Predicate) {
	switch level {
	case 2:
		all = append(all, predicate.LabelChangedPredicate{})
		fallthrough
	default:
		all = append(all, predicate.ResourceVersionChangedPredicate{})
	}
	return all
}

func fallsThrough(b *builder.Builder, level int) {
	b.Owns(&corev1.Secret{}, builder.WithPredicates(predicate.Or(append(forLevel(level), generation)...)))
}

// No controller has both the watch and the filter.
func twoEndings(mgr ctrl.Manager, withSecrets bool) error {
	b := ctrl.NewControllerManagedBy(mgr).For(&appsv1.Deployment{})
	if withSecrets {
		return b.Owns(&corev1.Secret{}).Complete(nil)
	}
	return b.WithEventFilter(generation).Complete(nil)
}

// The filter is added only under some condition.
func filterInOneEnding(mgr ctrl.Manager, everyUpdate bool) error {
	b := ctrl.NewControllerManagedBy(mgr).For(&corev1.Secret{})
	if everyUpdate {
		return b.Complete(nil)
	}
	return b.WithEventFilter(generation).Complete(nil)
}

func onDelete() handler.EventHandler {
	return handler.Funcs{DeleteFunc: func(context.Context, event.DeleteEvent, shared.Queue) {}}
}

type forgetNode struct{}

func (forgetNode) Create(context.Context, event.CreateEvent, shared.Queue)   {}
func (forgetNode) Update(context.Context, event.UpdateEvent, shared.Queue)   {}
func (forgetNode) Generic(context.Context, event.GenericEvent, shared.Queue) {}
func (forgetNode) Delete(_ context.Context, _ event.DeleteEvent, q shared.Queue) {
	q.Add(ctrl.Request{})
}

// These handlers do nothing for an update.
func handlers(b *builder.Builder) {
	b.WithEventFilter(generation).
		Watches(&corev1.Secret{}, onDelete()).
		Watches(&corev1.Secret{}, shared.OnDelete).
		Watches(&corev1.Node{}, forgetNode{})
}

// An annotation raises the generation of a Deployment.
func partial(b *builder.Builder) {
	deployment := &metav1.PartialObjectMetadata{}
	deployment.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	b.WithEventFilter(generation).Owns(deployment, builder.WithPredicates(predicate.AnnotationChangedPredicate{}))
}

type config struct{ Always []string }

// The decoder fills the list.
func decodedList(b *builder.Builder, data []byte) {
	c := &config{Always: []string{}}
	_ = json.Unmarshal(data, c)
	always := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		for _, name := range c.Always {
			if name == e.ObjectNew.GetName() {
				return true
			}
		}
		return false
	}}
	b.Owns(&corev1.Secret{}, builder.WithPredicates(predicate.Or(generation, always)))
}

func forKind(kind string) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return strings.EqualFold(kind, "secret") || generation.Update(e)
	}}
}

func foldedCase(b *builder.Builder) {
	b.Owns(&corev1.Secret{}, builder.WithPredicates(forKind("Secret")))
}

func differs(before, after any) bool {
	switch before := before.(type) {
	case map[string]any:
		for key, value := range before {
			if differs(value, after.(map[string]any)[key]) {
				return true
			}
		}
		return false
	case []any:
		for i, value := range before {
			if differs(value, after.([]any)[i]) || differs(after.([]any)[i], value) {
				return true
			}
		}
		return false
	}
	return before != after
}

func recursive(b *builder.Builder) {
	b.WithEventFilter(predicate.Or(generation, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return differs(e.ObjectOld, e.ObjectNew)
	}})).Owns(&corev1.Secret{}).Owns(&corev1.ConfigMap{})
}
