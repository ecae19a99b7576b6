package generation

import (
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"example.com/current/filters"
	quiet "github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/predicates"
)

var generation = predicate.GenerationChangedPredicate{}

func plain(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&appsv1.Deployment{}, builder.WithPredicates(generation)).
		Owns(&corev1.ConfigMap{}, builder.WithPredicates(generation)). // want `ConfigMap misses every edit of its content: its predicate \(generation/reported.go:\d+\) goes by the generation.*ResourceVersionChangedPredicate.*With quietwatch`
		Complete(nil)
}

func eventFilter(mgr ctrl.Manager, h handler.EventHandler) error {
	selector, err := predicate.LabelSelectorPredicate(metav1.LabelSelector{})
	if err != nil {
		return err
	}
	named := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == "mine" })
	return ctrl.NewControllerManagedBy(mgr).
		For(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).                                   // want "Service misses .* the event filter .* Move the filter"
		Owns(&rbacv1.Role{}, builder.WithPredicates(selector)).    // want "Role misses"
		Watches(&corev1.Node{}, h, builder.WithPredicates(named)). // want "Node misses"
		WatchesMetadata(new(corev1.Secret), h).                    // want "Secret misses"
		WithEventFilter(predicate.Or(generation, predicate.LabelChangedPredicate{}, &predicate.AnnotationChangedPredicate{})).
		Complete(nil)
}

func otherPackages(b *builder.Builder) {
	b.Owns(&corev1.Secret{}, builder.WithPredicates(filters.Spec))                                 // want `\(filters/filters.go:\d+\)`
	b.Owns(&corev1.Secret{}, builder.WithPredicates(filters.NoStatus()))                           // want "Secret misses"
	b.Owns(&corev1.Secret{}, builder.WithPredicates(predicate.Or(generation, filters.Metadata{}))) // want "Secret misses"
	filters.Faulty(b)                                                                              // That package has the report.
}

func passedAround(mgr ctrl.Manager, more bool) error {
	b := filters.Filtered(ctrl.NewControllerManagedBy(mgr))
	b = filters.OwningSecrets(b) // want `in filters/filters.go:\d+, the watch on Secret misses`
	filters.OwningOnPurpose(b)
	if more {
		b = ownMaps(b)
	}
	for _, kind := range []client.Object{&appsv1.Deployment{}, &corev1.ServiceAccount{}} {
		b.Owns(kind) // want "ServiceAccount misses"
	}
	return b.Complete(nil)
}

func ownMaps(b *builder.Builder) *builder.Builder {
	return b.Owns(&corev1.ConfigMap{}) // want "ConfigMap misses"
}

func filterAfterAnEarlyReturn(mgr ctrl.Manager, err error) error {
	b := ctrl.NewControllerManagedBy(mgr).Owns(&corev1.Secret{}) // want "Secret misses"
	if err != nil {
		return err
	}
	return b.WithEventFilter(generation).Complete(nil)
}

type reconciler struct{ ignored map[string]bool }

func (r *reconciler) changed(e event.UpdateEvent) bool {
	if r.ignored[e.ObjectNew.GetName()] {
		return false
	}
	switch after := e.ObjectNew.(type) {
	case *corev1.Secret:
		return true
	case *corev1.ResourceQuota:
		before := e.ObjectOld.(*corev1.ResourceQuota)
		return after.Generation > before.Generation || !equality.Semantic.DeepEqual(before.Status.Used, after.Status.Used)
	}
	return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() ||
		!reflect.DeepEqual(e.ObjectOld.GetFinalizers(), e.ObjectNew.GetFinalizers())
}

func (r *reconciler) handWritten(b *builder.Builder) {
	var p predicate.Funcs
	p.UpdateFunc = r.changed
	b.WithEventFilter(p).
		Owns(&corev1.Secret{}).
		Owns(&corev1.ResourceQuota{}). // want "ResourceQuota misses"
		Owns(&corev1.ConfigMap{})      // want "ConfigMap misses"
}

type wrapped struct{ predicate.Predicate }

func typedAndRaw(mgr ctrl.Manager, c controller.Controller) {
	builder.TypedControllerManagedBy[string](mgr).
		Watches(&corev1.Secret{}, nil, builder.WithPredicates(wrapped{generation})) // want "Secret misses"
	_ = c.Watch(source.Kind(mgr.GetCache(), &corev1.Secret{}, nil, // want "Secret misses"
		predicate.TypedGenerationChangedPredicate[*corev1.Secret]{}))
}

var inAClosure = func(b *builder.Builder) {
	all := append([]predicate.Predicate{}, predicate.Not(predicate.Not(generation)))
	b.For(&corev1.ConfigMap{}, builder.WithPredicates(predicate.And(all...))) // want "ConfigMap misses"
}

func library(mgr ctrl.Manager) {
	quiet.ControllerManagedBy(mgr).
		Owns(&corev1.Secret{}, quiet.When(generation, predicate.LabelChangedPredicate{})). // want "Secret misses"
		Owns(&corev1.Secret{}, quiet.When(generation), quiet.When(predicates.GenerationChanged())).
		Owns(&corev1.Secret{}, quiet.When(predicates.GenerationChanged())).
		Owns(&corev1.Secret{}, quiet.Optional(), quiet.WithPredicates(generation)) // want "Secret misses"
	quiet.ControllerManagedBy(mgr).WithEventFilter(generation).
		Owns(&corev1.Secret{}, quiet.When(predicates.LifecycleOnly())).
		WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.name")) // want "Secret misses"
	_, _ = quiet.Source(mgr, &corev1.Secret{}, nil, quiet.When(generation)) // want "Secret misses"
}
