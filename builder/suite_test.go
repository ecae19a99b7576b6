package builder_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

func TestBuilder(t *testing.T) { RunSuite(t, "builder") }

// widgets begins the controller "widget".
func widgets(op *envtest.Operator, opts ...builder.ForOption) *builder.Builder {
	return builder.ControllerManagedBy(op.Manager).For(&testapi.Widget{}, opts...)
}

// These rules drop the status and noise, so that only a guard can wake a request for such an update.
var (
	noStatus = builder.When(predicates.DesiredStateChanged())
	noNoise  = builder.When(predicates.AnythingChanged())
)

// run completes the chain and starts the operator.
func run(ctx context.Context, op *envtest.Operator, b *builder.Builder, r reconcile.Reconciler) {
	GinkgoHelper()
	Expect(b.Complete(r)).To(Succeed())
	Start(ctx, op)
}

type widgetFunc = func(context.Context, client.Client, *testapi.Widget) error

// onWidget reconciles the Widgets that exist.
func onWidget(op *envtest.Operator, f widgetFunc) reconcile.Reconciler {
	c := op.Manager.GetClient()
	withClient := func(ctx context.Context, w *testapi.Widget) error { return f(ctx, c, w) }
	return reconcile.AsReconciler(c, objectFunc(withClient))
}

type objectFunc func(context.Context, *testapi.Widget) error

func (f objectFunc) Reconcile(ctx context.Context, w *testapi.Widget) (reconcile.Result, error) {
	return reconcile.Result{}, f(ctx, w)
}

func flagsOf(w *testapi.Widget) map[string]string { return w.Spec.Flags }

func makeNoise(obj client.Object) Act {
	return Edit(obj, func() { obj.GetManagedFields()[0].Manager += "x" })
}
