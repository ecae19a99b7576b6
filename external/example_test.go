package external_test

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/external"
)

// addresses reserves an outside address for a Service.
type addresses struct{}

func (addresses) Create(_ context.Context, service *corev1.Service, _ string) (string, error) {
	if len(service.Spec.Ports) == 0 {
		return "", external.Rejected(errors.New("the service has no port"))
	}
	return "address-of-" + string(service.UID), nil
}

type addressReconciler struct {
	guard *external.Guard[*corev1.Service]
}

func (r addressReconciler) Reconcile(ctx context.Context, service *corev1.Service) (ctrl.Result, error) {
	id, err := r.guard.Create(ctx, service)
	if err != nil {
		return ctrl.Result{}, err
	}
	ctrl.LoggerFrom(ctx).Info("The service has its address", "id", id)
	return ctrl.Result{}, nil
}

func ExampleNewGuard() {
	setUp := func(mgr ctrl.Manager) error {
		guard, err := external.NewGuard(mgr, &corev1.Service{}, addresses{}, external.WithDeterministicExternalName())
		if err != nil {
			return err
		}
		return builder.ControllerManagedBy(mgr).For(&corev1.Service{}).
			Complete(reconcile.AsReconciler(mgr.GetClient(), addressReconciler{guard}))
	}
	_ = setUp // Call it with the operator's manager.
}

func ExampleRejected() {
	errQuota := errors.New("the quota is used up")
	err := external.Rejected(errQuota) // Nothing was created, so Create may be tried again.
	fmt.Println(err, errors.Is(err, errQuota))
	// Output: the quota is used up true
}
