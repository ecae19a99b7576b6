package unusual

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"example.com/current/unusual/shared"
)

func predicateWithAnError(mgr ctrl.Manager) error {
	p, err := shared.Selected(metav1.LabelSelector{})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.Secret{}).WithEventFilter(p).Complete(nil) // want "Secret misses"
}

func builderWithAnError(mgr ctrl.Manager) error {
	b, err := shared.NewBuilder(mgr, &appsv1.Deployment{})
	if err != nil {
		return err
	}
	return b.Owns(&corev1.Secret{}).Complete(nil) // want "Secret misses"
}

func zeroValues(b *builder.Builder) {
	b.Owns(&corev1.Secret{}, builder.WithPredicates(shared.Generation))                         // want "Secret misses"
	b.Owns(&corev1.Secret{}, builder.WithPredicates(new(predicate.GenerationChangedPredicate))) // want "Secret misses"
}

func parameterPassedOn(b *builder.Builder) {
	shared.Filter(b)
	b.Owns(&corev1.Secret{}) // want "Secret misses"
}

func parameterFirstUsedInABranch(b *builder.Builder, secrets bool) {
	if secrets {
		b = b.Owns(&corev1.Secret{}) // want "Secret misses"
	}
	b.WithEventFilter(generation)
}

func filterUnlessNil(b *builder.Builder, p predicate.Predicate) *builder.Builder {
	if p != nil {
		b = b.WithEventFilter(p)
	}
	return b
}

func nilChecks(mgr ctrl.Manager) {
	filterUnlessNil(ctrl.NewControllerManagedBy(mgr), generation).
		Owns(&corev1.Secret{}) // want "Secret misses"
	filterUnlessNil(ctrl.NewControllerManagedBy(mgr), predicate.Or(generation, predicate.LabelChangedPredicate{})).
		Owns(&corev1.Secret{}) // want "Secret misses"
}

func assignedInAClosure(mgr ctrl.Manager) error {
	b := ctrl.NewControllerManagedBy(mgr).WithEventFilter(generation).
		For(&appsv1.Deployment{})
	own := func(kind client.Object) { b = b.Owns(kind) } // want "Secret misses"
	own(&corev1.Secret{})
	return b.Complete(nil)
}
