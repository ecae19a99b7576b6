// Package tracked has a controller that gets an unfiltered watch at run time. It may not be reported.
package tracked

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"example.com/current/status/more/api"
)

var (
	mgr        ctrl.Manager
	c          client.Client
	generation = builder.WithPredicates(predicate.GenerationChangedPredicate{})
)

func app() *builder.Builder { return ctrl.NewControllerManagedBy(mgr).For(&api.App{}) }

// tracker adds watches at run time, as Cluster API's ObjectTracker does.
type tracker struct {
	controller controller.Controller
	handler    handler.EventHandler
}

func (t *tracker) watch(o client.Object) error {
	return t.controller.Watch(source.Kind(mgr.GetCache(), o, t.handler))
}

type tracks struct {
	tracker tracker
	kind    client.Object
}

func (r *tracks) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	d := &appsv1.Deployment{}
	_ = c.Get(ctx, req.NamespacedName, d)
	return ctrl.Result{Requeue: d.Status.ReadyReplicas == 0}, r.tracker.watch(r.kind)
}

func (r *tracks) setUp() (err error) {
	r.kind = &appsv1.Deployment{}
	r.tracker.controller, err = app().Owns(&appsv1.Deployment{}, generation).Build(r)
	return err
}
