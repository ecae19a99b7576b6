// Package watches has watches whose kind is the controller's own, or whose changes do wake it. None may be reported.
package watches

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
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

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func enqueue(name string) func(context.Context, event.UpdateEvent, queue) {
	return func(_ context.Context, _ event.UpdateEvent, q queue) {
		q.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}})
	}
}

func siblingFromFactory() {
	_ = app().Owns(&appsv1.Deployment{}, generation).
		Watches(&appsv1.Deployment{}, handler.Funcs{UpdateFunc: enqueue("a")}).Complete(&waits{})
}

func siblingFromParameter(onUpdate func(context.Context, event.UpdateEvent, queue)) {
	_ = app().Owns(&appsv1.Deployment{}, generation).
		Watches(&appsv1.Deployment{}, handler.Funcs{UpdateFunc: onUpdate}).Complete(&waits{})
}

// instrumented has the shape of operator-lib's InstrumentedEnqueueRequestForObject.
type instrumented struct {
	handler.EnqueueRequestForObject
}

func ownKindWithWrappedHandler() {
	made, _ := controller.New("deployment", mgr, controller.Options{Reconciler: &waits{}})
	_ = made.Watch(source.Kind[client.Object](mgr.GetCache(), &appsv1.Deployment{}, &instrumented{}, predicate.GenerationChangedPredicate{}))
}

func ownKindWithMapFunc() {
	self := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(o)}}
	})
	_ = ctrl.NewControllerManagedBy(mgr).Named("deployment").Watches(&appsv1.Deployment{}, self, generation).Complete(&waits{})
}

func siblingInLoop(mapped handler.EventHandler) {
	b := app().Owns(&appsv1.Deployment{}, generation)
	for _, o := range []client.Object{&corev1.Pod{}, &appsv1.Deployment{}} {
		b = b.Watches(o, mapped)
	}
	_ = b.Complete(&waits{})
}

type options struct{ Builder *builder.Builder }

func siblingFromHookInStruct(extend func(options)) {
	b := app().Owns(&appsv1.Deployment{}, generation)
	extend(options{Builder: b})
	_ = b.Complete(&waits{})
}

func siblingFromController(extend func(controller.Controller)) {
	made, _ := app().Owns(&appsv1.Deployment{}, generation).Build(&waits{})
	extend(made)
}
