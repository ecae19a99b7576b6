// Package zero has a zero value of one of the library's predicate types. The analyzer must not crash on it.
package zero

import (
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"

	"github.com/quietwatch/quietwatch/predicates"
)

type Reconciler struct {
	Secrets predicates.Scope // If this is not set, no Secret is watched.
}

func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	b := ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{})
	if r.Secrets != (predicates.Scope{}) {
		b = b.Owns(&corev1.Secret{}, builder.WithPredicates(r.Secrets))
	}
	return b.Complete(nil)
}

func start(mgr ctrl.Manager) error { return (&Reconciler{}).SetupWithManager(mgr) }
