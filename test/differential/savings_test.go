package differential_test

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// These ways are in a file of their own, so that the others can be run against a release that lacks them.
func init() {
	const maxDelay = 300 * time.Millisecond
	declared := func(mgr manager.Manager, opts ...builder.OwnsOption) *builder.Builder {
		return builder.ControllerManagedBy(mgr).For(&testapi.Widget{}).Owns(&corev1.ConfigMap{}, opts...).
			WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName"))
	}
	ways = append(ways,
		way{name: "adaptive", habits: habits{readsEverything: true},
			setUp: func(mgr manager.Manager, r reconcile.Reconciler) error {
				return declared(mgr).Adaptive(maxDelay).Complete(r)
			}},
		way{name: "adaptive, tracked, skipping", habits: habits{readsEverything: true, writesAlways: true},
			setUp: func(mgr manager.Manager, r reconcile.Reconciler) error {
				return builder.ControllerManagedBy(mgr).For(&testapi.Widget{}).WatchesReads().
					Adaptive(maxDelay).SkipNoOpWrites().Complete(r)
			}},
		way{name: "skipping", habits: habits{writesAlways: true},
			setUp: func(mgr manager.Manager, r reconcile.Reconciler) error {
				return declared(mgr).SkipNoOpWrites().Complete(r)
			}},
		way{name: "skipping, ignoring own writes", habits: habits{writesAlways: true},
			setUp: func(mgr manager.Manager, r reconcile.Reconciler) error {
				return declared(mgr, builder.IgnoreOwnWrites()).SkipNoOpWrites().Complete(r)
			}},
	)
}
