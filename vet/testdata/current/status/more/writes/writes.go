// Package writes has controllers that write the field which they read. None may be reported.
package writes

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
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

var clientset kubernetes.Interface

func setUp() {
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(appliesStatus))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(appliesWithClientset))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(patchesWithClientset))
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(storesInHelper))
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(setsThroughInterface))
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(editsFoundCondition))
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(copiesInto))
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(replacesThroughPointer))
	_ = app().Owns(&api.Database{}, generation).Complete(reconcile.Func(writesInStep))
	_ = app().Owns(&corev1.Pod{}, generation).Complete(reconcile.Func(patchesOneAssignsAnother))
}

func gate(req ctrl.Request) *corev1ac.PodApplyConfiguration {
	return corev1ac.Pod(req.Name, req.Namespace).WithStatus(corev1ac.PodStatus().
		WithConditions(corev1ac.PodCondition().WithType("example.com/gate").WithStatus(corev1.ConditionTrue)))
}

func appliesStatus(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	_ = c.Get(ctx, req.NamespacedName, pod)
	if len(pod.Status.Conditions) > 0 {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, c.Status().Apply(ctx, gate(req), client.FieldOwner("app"))
}

func appliesWithClientset(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	_ = c.Get(ctx, req.NamespacedName, pod)
	if len(pod.Status.Conditions) == 0 {
		_, _ = clientset.CoreV1().Pods(req.Namespace).ApplyStatus(ctx, gate(req), metav1.ApplyOptions{FieldManager: "app"})
	}
	return ctrl.Result{}, nil
}

const gatePatch = `{"status":{"conditions":[{"type":"example.com/gate","status":"True"}]}}`

func patchesWithClientset(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	_ = c.Get(ctx, req.NamespacedName, pod)
	if len(pod.Status.Conditions) == 0 {
		_, _ = clientset.CoreV1().Pods(req.Namespace).
			Patch(ctx, req.Name, types.StrategicMergePatchType, []byte(gatePatch), metav1.PatchOptions{}, "status")
	}
	return ctrl.Result{}, nil
}

type conditioned interface {
	client.Object
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
}

func markBound(o conditioned) {
	o.SetConditions(append(o.GetConditions(), metav1.Condition{Type: "Bound"}))
}

func saveStatus(ctx context.Context, o client.Object) error { return c.Status().Update(ctx, o) }

func storesInHelper(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &api.Database{}
	_ = c.Get(ctx, req.NamespacedName, db)
	if !meta.IsStatusConditionTrue(db.Status.Conditions, "Bound") {
		markBound(db)
	}
	return ctrl.Result{}, saveStatus(ctx, db)
}

func setsThroughInterface(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &api.Database{}
	_ = c.Get(ctx, req.NamespacedName, db)
	if !meta.IsStatusConditionTrue(db.Status.Conditions, "Bound") {
		markBound(db)
		db.Status.Owner = req.Name
	}
	return ctrl.Result{}, c.Status().Update(ctx, db)
}

func editsFoundCondition(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &api.Database{}
	_ = c.Get(ctx, req.NamespacedName, db)
	if bound := meta.FindStatusCondition(db.Status.Conditions, "Bound"); bound != nil {
		bound.Status = metav1.ConditionTrue
		db.Status.Owner = req.Name
	}
	return ctrl.Result{}, c.Status().Update(ctx, db)
}

func copiesInto(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &api.Database{}
	_ = c.Get(ctx, req.NamespacedName, db)
	if db.Status.Phase == "" {
		initial := api.DatabaseStatus{Phase: "Pending"}
		initial.DeepCopyInto(&db.Status)
	}
	db.Status.Owner = req.Name
	return ctrl.Result{}, c.Status().Update(ctx, db)
}

func reset(s *api.DatabaseStatus) { *s = api.DatabaseStatus{Phase: "Pending"} }

func replacesThroughPointer(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &api.Database{}
	_ = c.Get(ctx, req.NamespacedName, db)
	if db.Status.Phase == "" {
		reset(&db.Status)
	}
	db.Status.Owner = req.Name
	return ctrl.Result{}, c.Status().Update(ctx, db)
}

type step interface {
	run(context.Context, *api.Database) error
}

type initialize struct{}

func (initialize) run(ctx context.Context, db *api.Database) error {
	db.Status.Phase = "Pending"
	return c.Status().Update(ctx, db)
}

func writesInStep(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &api.Database{}
	_ = c.Get(ctx, req.NamespacedName, db)
	if db.Status.Phase == "" {
		for _, s := range []step{initialize{}} {
			_ = s.run(ctx, db)
		}
	}
	return ctrl.Result{}, nil
}

func patchesOneAssignsAnother(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	_ = c.Get(ctx, req.NamespacedName, pod)
	if len(pod.Status.Conditions) == 0 {
		_ = c.Status().Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, []byte(gatePatch)))
	}
	pod.Status.Message = "Gated"
	return ctrl.Result{}, c.Status().Update(ctx, pod)
}
