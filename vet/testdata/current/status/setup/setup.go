package setup

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"example.com/current/status/api"
	"example.com/current/status/steps"
)

// Any is reported where it gets a reconciler.
func Any(mgr ctrl.Manager, r reconcile.Reconciler) error {
	return ctrl.NewControllerManagedBy(mgr).For(&api.App{}).Owns(&appsv1.Deployment{}).
		WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(r)
}

type Waiter struct{ client.Client }

func (r *Waiter) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{Requeue: !steps.Available(steps.Fetch(ctx, r, &appsv1.Deployment{}).Status)}, nil
}

// SetUp is reported here alone.
func (r *Waiter) SetUp(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&api.App{}).
		Owns(&appsv1.Deployment{}). // want `the event filter \(setup/setup.go:\d+\) drops them, but Reconcile reads Status.AvailableReplicas \(steps/steps.go:15\)\. A poll.* Move the filter`
		WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(r)
}
