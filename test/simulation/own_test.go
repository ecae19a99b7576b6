package simulation

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/external"
)

// ownReconciler uses a Guard as the manual says.
type ownReconciler struct {
	client client.Client
	create func(context.Context, *widget) (string, error) // the guard's
	cloud  external.Client[*widget]
}

func (r ownReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	obj := &widget{}
	if err := r.client.Get(ctx, request.NamespacedName, obj); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if len(obj.Finalizers) == 0 {
		if err := r.setFinalizers(ctx, obj, `["example.com/resource"]`); err != nil {
			return reconcile.Result{}, err
		}
	}
	id, err := r.create(ctx, obj)
	switch {
	case errors.Is(err, external.ErrOutcomeUnknown):
		err = r.say(ctx, obj, metav1.ConditionFalse, "OutcomeUnknown", err.Error())
	case err != nil:
	case obj.DeletionTimestamp == nil:
		err = r.say(ctx, obj, metav1.ConditionTrue, "Created", id)
	default:
		if id != "" {
			err = r.cloud.Delete(ctx, obj, id)
		}
		if err == nil {
			err = r.setFinalizers(ctx, obj, `[]`)
		}
	}
	return reconcile.Result{}, err
}

func (r ownReconciler) setFinalizers(ctx context.Context, obj *widget, list string) error {
	body := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"finalizers":%s}}`, obj.ResourceVersion, list)
	return r.client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, body))
}

func (r ownReconciler) say(ctx context.Context, obj *widget, is metav1.ConditionStatus, reason, message string) error {
	meta.SetStatusCondition(&obj.Status.Conditions, metav1.Condition{Type: "Ready", Status: is, Reason: reason})
	synced := metav1.Condition{Type: "Synced", Status: is, Reason: reason, Message: message}
	if !meta.SetStatusCondition(&obj.Status.Conditions, synced) {
		return nil
	}
	return r.client.Status().Patch(ctx, obj, nil)
}

// bareWidget has no methods for its conditions, so a guard keeps nothing in them.
type bareWidget widget

func (b *bareWidget) DeepCopyObject() runtime.Object { return (*bareWidget)((*widget)(b).DeepCopy()) }

func widgetOf(obj client.Object) *widget {
	if b, ok := obj.(*bareWidget); ok {
		return (*widget)(b)
	}
	return obj.(*widget)
}

// bareCloud is only a Creator, so its guard deletes nothing.
type bareCloud struct{ external.Creator[*widget] }

func (c bareCloud) Create(ctx context.Context, obj *bareWidget, attempt string) (string, error) {
	return c.Creator.Create(ctx, (*widget)(obj), attempt)
}

type searchableBareCloud struct {
	bareCloud
	finder external.Finder[*widget]
}

func (c searchableBareCloud) Find(ctx context.Context, obj *bareWidget, attempt string) (string, bool, error) {
	return c.finder.Find(ctx, (*widget)(obj), attempt)
}

func bareCloudOf(c external.Client[*widget]) external.Creator[*bareWidget] {
	if finder, ok := c.(external.Finder[*widget]); ok {
		return searchableBareCloud{bareCloud{c}, finder}
	}
	return bareCloud{c}
}
