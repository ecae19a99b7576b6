package status

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"example.com/current/status/api"
)

var (
	mgr        ctrl.Manager
	mapped     handler.EventHandler
	generation = builder.WithPredicates(predicate.GenerationChangedPredicate{})
	replicas   = builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.(*appsv1.Deployment).Status.Replicas != e.ObjectNew.(*appsv1.Deployment).Status.Replicas
	}})
)

func app() *builder.Builder { return ctrl.NewControllerManagedBy(mgr).For(&api.App{}) }

func reported() {
	_ = app().Owns(&appsv1.Deployment{}, generation).Complete(&waits{})                       // want `^the watch on Deployment misses changes of the status: its predicate \(status/upstream.go:24\) drops them, but Reconcile reads Status.ReadyReplicas \(status/reconcilers.go:38\)\. A poll, such as RequeueAfter, may hide .* Remove the predicate`
	_, _ = app().Watches(&appsv1.Deployment{}, mapped, generation).Build(embeds{})            // want "ReadyReplicas"
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.AsReconciler(c, ofObject{})) // want "Status.Phase"
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(readsDatabase))       // want `Status.Phase \(api/api.go:\d+\)`
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(usesClientset))         // want "StartTime"
	_ = app().Owns(&corev1.Pod{}, generation).                                                // want "PodIP"
													Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{Requeue: getPod(ctx).Status.PodIP == ""}, nil
		}))
}

func reportedSources(events chan event.GenericEvent) {
	byGeneration := predicate.GenerationChangedPredicate{}
	_ = app().WatchesRawSource(source.Channel(events, mapped)).
		WatchesRawSource(source.Kind[client.Object](nil, &appsv1.Deployment{}, mapped, byGeneration)). // want "ReadyReplicas"
		Complete(&waits{})

	built, _ := app().Build(&waits{})
	_ = built.Watch(source.Kind[client.Object](nil, &appsv1.Deployment{}, mapped, byGeneration)) // want "ReadyReplicas"

	made, _ := controller.New("app", mgr, controller.Options{Reconciler: &waits{}})
	_ = made.Watch(source.Kind[client.Object](nil, &api.App{}, &handler.EnqueueRequestForObject{}))
	_ = made.Watch(source.Kind[client.Object](nil, &appsv1.Deployment{}, mapped, byGeneration)) // want "ReadyReplicas"
}

func theFilterMayPass(unknown predicate.Predicate) {
	_ = app().Owns(&appsv1.Deployment{}).Complete(&waits{})
	_ = app().Owns(&appsv1.Deployment{}, replicas).Complete(&waits{})
	_ = app().Owns(&appsv1.Deployment{}, builder.WithPredicates(unknown)).Complete(&waits{})
	_ = ctrl.NewControllerManagedBy(mgr).For(&api.Database{}).Owns(&api.App{}, generation).
		Complete(reconcile.Func(readsApp)) // A change of its status may raise its generation.
	_ = app().Owns(&corev1.Namespace{}, generation).Complete(reconcile.Func(readsNamespace))
}

func theKindIsItsOwn() {
	_ = ctrl.NewControllerManagedBy(mgr).For(&appsv1.Deployment{}, generation).
		Watches(&appsv1.Deployment{}, mapped, generation).Complete(&waits{})
	_ = ctrl.NewControllerManagedBy(mgr).Watches(&appsv1.Deployment{}, &handler.EnqueueRequestForObject{}, generation).
		Complete(&waits{})
}

func anotherWatchMayPass(kind client.Object, src source.Source, extend func(*builder.Builder), given *builder.Builder) {
	_ = app().Owns(&appsv1.Deployment{}, generation).Watches(&appsv1.Deployment{}, mapped).Complete(&waits{})
	_ = app().Owns(&appsv1.Deployment{}, generation).Owns(kind).Complete(&waits{})
	_ = app().Owns(&appsv1.Deployment{}, generation).WatchesRawSource(src).Complete(&waits{})
	_ = given.Owns(&appsv1.Deployment{}, generation).Complete(&waits{})
	b := app().Owns(&appsv1.Deployment{}, generation)
	extend(b)
	_ = b.Complete(&waits{})
}

func itDoesNotDependOnTheStatus(unknown reconcile.Reconciler) {
	_ = app().Owns(&corev1.Pod{}, generation).Complete(unknown)
	_ = app().Owns(&corev1.Pod{}, generation).Complete(&waits{})
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(readsSpec))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(logs))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(fetchesNothing))
}

func itWritesTheField() {
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(setsGate))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(replacesStatus))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(patchesStatus))
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(setsByPointer))
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(setsByMethod))
}

func silenced() {
	_ = app().Owns(&appsv1.Deployment{}, generation).Complete(&waits{}) //nolint:quietwatch // It polls.
}
