// Package plain has plain cases of the fault.
package plain

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"example.com/current/status/more/api"
)

var (
	mgr        ctrl.Manager
	c          client.Client
	generation = builder.WithPredicates(predicate.GenerationChangedPredicate{})
)

func app() *builder.Builder { return ctrl.NewControllerManagedBy(mgr).For(&api.App{}) }

type waits struct{}

func (*waits) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var d appsv1.Deployment
	_ = c.Get(ctx, req.NamespacedName, &d)
	return ctrl.Result{Requeue: d.Status.ReadyReplicas == 0}, nil
}

func setUp() {
	_ = app().Owns(&batchv1.Job{}, generation).Complete(reconcile.Func(pointsAtCondition))     // want "Conditions"
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(sharesConditions))     // want "Conditions"
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(callsGetter))          // want "Endpoint"
	_ = app().Owns(&appsv1.Deployment{}, generation).Complete(reconcile.Func(getsGenerically)) // want "ReadyReplicas"
	_ = app().Owns(&appsv1.Deployment{}, generation).Complete(reconcile.Func(mirrorsStatus))   // want "misses changes of the status"
}

// A method that gets no context sends nothing.
var template interface{ Fill(client.Object) }

func pointsAtCondition(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	job := &batchv1.Job{}
	_ = c.Get(ctx, req.NamespacedName, job)
	template.Fill(job)
	for i := range job.Status.Conditions {
		if condition := &job.Status.Conditions[i]; condition.Type == batchv1.JobComplete {
			return ctrl.Result{}, nil
		}
	}
	return ctrl.Result{Requeue: true}, nil
}

// Only the App's conditions are set.
func sharesConditions(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	a := &api.App{}
	_ = c.Get(ctx, req.NamespacedName, a)
	db := &api.Database{}
	_ = c.Get(ctx, req.NamespacedName, db)
	if meta.IsStatusConditionTrue(db.Status.Conditions, "Ready") {
		a.Status.Set(metav1.Condition{Type: "Ready"})
	}
	return ctrl.Result{}, c.Status().Update(ctx, a)
}

func callsGetter(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &api.Database{}
	_ = c.Get(ctx, req.NamespacedName, db)
	return ctrl.Result{Requeue: !db.Status.Endpoint.IsSet()}, nil
}

func fetch[T any, P interface {
	*T
	client.Object
}](ctx context.Context, key client.ObjectKey) (P, error) {
	o := P(new(T))
	return o, c.Get(ctx, key, o)
}

func getsGenerically(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	d, err := fetch[appsv1.Deployment](ctx, req.NamespacedName)
	return ctrl.Result{Requeue: d.Status.ReadyReplicas == 0}, err
}

func mirrorsStatus(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	a := &api.App{}
	_ = c.Get(ctx, req.NamespacedName, a)
	d := &appsv1.Deployment{}
	_ = c.Get(ctx, req.NamespacedName, d)
	a.Status.Deployment = d.Status
	return ctrl.Result{}, c.Status().Update(ctx, a)
}

// This is the scaffold of Operator SDK before v1.
func Add() error { return add(newReconciler()) }

func newReconciler() reconcile.Reconciler { return &waits{} }

func add(r reconcile.Reconciler) error {
	return app().Owns(&appsv1.Deployment{}, generation).Complete(r) // want "ReadyReplicas"
}

func fromConstructor() {
	_ = app().Owns(&appsv1.Deployment{}, generation).Complete(newReconciler()) // want "ReadyReplicas"
}

func inVariable() {
	var r reconcile.Reconciler = &waits{}
	_ = app().Owns(&appsv1.Deployment{}, generation).Complete(r) // want "ReadyReplicas"
}

func optionsSetLater(options controller.Options, mapped handler.EventHandler) {
	options.Reconciler = &waits{}
	made, _ := controller.New("app", mgr, options)
	_ = made.Watch(source.Kind[client.Object](nil, &api.App{}, &handler.EnqueueRequestForObject{}))
	_ = made.Watch(source.Kind[client.Object](nil, &appsv1.Deployment{}, mapped, predicate.GenerationChangedPredicate{})) // want "ReadyReplicas"
}
