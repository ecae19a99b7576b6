// Package shapes has shapes that the analyzer must survive, and judge rightly.
package shapes

import (
	"context"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	quiet "github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/predicates"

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

func (r *waits) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&api.App{}).
		Owns(&appsv1.Deployment{}). // want "ReadyReplicas"
		WithEventFilter(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 2}).Complete(r)
}

func typedSource(h handler.TypedEventHandler[*appsv1.Deployment, reconcile.Request]) error {
	made, err := controller.New("app", mgr, controller.Options{Reconciler: &waits{}})
	if err != nil {
		return err
	}
	_ = made.Watch(source.Kind(mgr.GetCache(), &api.App{}, &handler.TypedEnqueueRequestForObject[*api.App]{}))
	return made.Watch(source.Kind(mgr.GetCache(), &appsv1.Deployment{}, h, predicate.TypedGenerationChangedPredicate[*appsv1.Deployment]{})) // want "ReadyReplicas"
}

func rules() {
	q := func() *quiet.Builder { return quiet.ControllerManagedBy(mgr).For(&api.App{}) }
	_ = q().Owns(&appsv1.Deployment{}, quiet.When(predicates.FieldChanged((*appsv1.Deployment).String))).Complete(&waits{})
	_ = q().Owns(&appsv1.Deployment{}, quiet.When(predicates.FieldChanged(func(d *appsv1.Deployment) bool { return d.Status.ReadyReplicas == *d.Spec.Replicas }))).Complete(&waits{})
	_ = q().Owns(&appsv1.Deployment{}, quiet.When(predicates.StatusChanged().Ignoring())).Complete(&waits{})
	_ = q().Owns(&appsv1.Deployment{}, quiet.When()).Complete(nil)
}

func wholeObject() {
	_ = app().Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*appsv1.Deployment).DeepCopy(), e.ObjectNew.(*appsv1.Deployment).DeepCopy()
		before.ResourceVersion = after.ResourceVersion
		return !reflect.DeepEqual(before, after)
	}})).Complete(&waits{})
}

func parts() (string, ctrl.Manager, controller.Options) { return "app", mgr, controller.Options{} }

func kind() (client.Object, handler.EventHandler) { return &appsv1.Deployment{}, nil }

func tuples(src source.Source) {
	made, _ := controller.New(parts())
	watch := made.Watch
	_ = watch(src)
	_ = controller.Controller.Watch(made, src)
	_ = app().Watches(kind()).Complete(&waits{})
}
