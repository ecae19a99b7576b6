// Package reads has controllers that do not depend on the status of the watched kind. None may be reported.
package reads

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"example.com/current/status/more/api"
)

var (
	mgr        ctrl.Manager
	c          client.Client
	generation = builder.WithPredicates(predicate.GenerationChangedPredicate{})
)

func app() *builder.Builder { return ctrl.NewControllerManagedBy(mgr).For(&api.App{}) }

func setUp() {
	_ = app().Owns(&appsv1.Deployment{}, generation).Complete(reconcile.Func(readsOwnCopy))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(logsThroughHelper))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(logsFormatted))
}

// The App keeps a DeploymentStatus in its own status. Of the Deployment, only the spec is read.
func readsOwnCopy(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	a := &api.App{}
	_ = c.Get(ctx, req.NamespacedName, a)
	d := &appsv1.Deployment{}
	_ = c.Get(ctx, req.NamespacedName, d)
	recorded := a.Status.Deployment
	return ctrl.Result{Requeue: recorded.Replicas != *d.Spec.Replicas}, nil
}

func debug(ctx context.Context, message string, pairs ...any) {
	ctrl.LoggerFrom(ctx).V(1).Info(message, pairs...)
}

func logsThroughHelper(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	_ = c.Get(ctx, req.NamespacedName, pod)
	debug(ctx, "Found", "phase", pod.Status.Phase)
	return ctrl.Result{}, nil
}

func logsFormatted(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	_ = c.Get(ctx, req.NamespacedName, pod)
	fmt.Printf("found a pod in phase %s\n", pod.Status.Phase)
	return ctrl.Result{}, nil
}
