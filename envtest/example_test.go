package envtest_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
)

// ConfigMaps keep no generation, so a controller that filters on it misses an edit.
func ExampleOperator_During() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	env, err := envtest.Start(ctx, envtest.Options{})
	check(err)
	defer func() { check(env.Stop()) }()

	op, err := envtest.NewOperator(env.Config, ctrl.Options{})
	check(err)
	defer func() { check(op.Stop()) }()
	reconciler := reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil })
	check(ctrl.NewControllerManagedBy(op.Manager).Named("unfiltered").For(&corev1.ConfigMap{}).Complete(reconciler))
	check(ctrl.NewControllerManagedBy(op.Manager).Named("filtered").
		For(&corev1.ConfigMap{}). //nolint:quietwatch // This example shows the mistake.
		WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(reconciler))
	check(op.Start(ctx))

	settings := &corev1.ConfigMap{ObjectMeta: ctrl.ObjectMeta{Namespace: "default", Name: "settings"}}
	check(env.Client.Create(ctx, settings))
	activity, err := op.During(ctx, func() error {
		settings.Data = map[string]string{"level": "debug"}
		return env.Client.Update(ctx, settings)
	})
	check(err)
	for _, run := range activity.Reconciles {
		if run.Key.Namespace == "default" { // the API server writes ConfigMaps of its own in kube-system
			fmt.Println(run.Controller, "ran for", run.Key)
		}
	}
	// Output: unfiltered ran for default/settings
}

func ExampleBeQuiet() {
	activity := envtest.Activity{Reconciles: []envtest.Reconcile{
		{Controller: "dns", Key: client.ObjectKey{Namespace: "shop", Name: "web"}, Writes: 1},
	}}
	// What Expect(activity).To(envtest.BeQuiet()) would report:
	fmt.Println(envtest.BeQuiet().FailureMessage(activity))
	// Output:
	// Expected every controller to stay quiet. What ran:
	//     "dns" for shop/web, writes: 1
}
