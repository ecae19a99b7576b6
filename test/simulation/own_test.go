package simulation

import (
	"context"
	"errors"
	"fmt"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/external"
)

// ownReconciler uses a Guard as the manual says.
type ownReconciler struct {
	client client.Client
	guard  *external.Guard[*widget]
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
	id, err := r.guard.Create(ctx, obj)
	switch {
	case errors.Is(err, external.ErrOutcomeUnknown):
		err = r.say(ctx, obj, metav1.ConditionFalse, "OutcomeUnknown")
	case err != nil:
	case obj.DeletionTimestamp == nil:
		err = r.say(ctx, obj, metav1.ConditionTrue, "Created")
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

func (r ownReconciler) say(ctx context.Context, obj *widget, status metav1.ConditionStatus, reason string) error {
	meta.SetStatusCondition(&obj.Status.Conditions, metav1.Condition{Type: "Ready", Status: status, Reason: reason})
	if !meta.SetStatusCondition(&obj.Status.Conditions, metav1.Condition{Type: "Synced", Status: status, Reason: reason}) {
		return nil
	}
	return r.client.Status().Patch(ctx, obj, nil)
}
