// Package shared holds the helpers of package unusual.
package shared

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

type Queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

var OnDelete = handler.Funcs{DeleteFunc: func(context.Context, event.DeleteEvent, Queue) {}}

var Generation predicate.GenerationChangedPredicate

func Selected(selector metav1.LabelSelector) (predicate.Predicate, error) {
	labelled, err := predicate.LabelSelectorPredicate(selector)
	if err != nil {
		return nil, err
	}
	return predicate.And(labelled, predicate.GenerationChangedPredicate{}), nil
}

func NewBuilder(mgr ctrl.Manager, root client.Object) (*builder.Builder, error) {
	if err := mgr.GetFieldIndexer().IndexField(context.TODO(), root, "owner", nil); err != nil {
		return nil, err
	}
	return ctrl.NewControllerManagedBy(mgr).For(root).WithEventFilter(predicate.GenerationChangedPredicate{}), nil
}

func Filter(b *builder.Builder) { b.WithEventFilter(predicate.GenerationChangedPredicate{}) }
