package reads_test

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
	"github.com/quietwatch/quietwatch/reads"
)

func TestReads(t *testing.T) { RunSuite(t, "reads") }

type widgetFunc func(context.Context, client.Client, *testapi.Widget) error

// noStatus is the rule of For, so that only a tracked read can wake a request for a status.
var noStatus = builder.When(predicates.DesiredStateChanged())

// w is each spec's one request, unless it makes more.
var w *testapi.Widget

var _ = JustBeforeEach(func(ctx SpecContext) {
	w = Widget("w", testapi.Spec{SecretName: "s"})
	Do(ctx, Create(w))
})

func reconciler(op *envtest.Operator, f widgetFunc) reconcile.Func {
	c := op.Manager.GetClient()
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		var w testapi.Widget
		if err := c.Get(ctx, request.NamespacedName, &w); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		return reconcile.Result{}, client.IgnoreNotFound(f(ctx, c, &w))
	}
}

// startTracking starts the controller "widget", which declares no watch but For.
func startTracking(ctx context.Context, op *envtest.Operator, f widgetFunc, opts ...reads.Option) *envtest.Operator {
	GinkgoHelper()
	Expect(builder.ControllerManagedBy(op.Manager).For(&testapi.Widget{}, noStatus).WatchesReads(opts...).
		Complete(reconciler(op, f))).To(Succeed())
	Start(ctx, op)
	return op
}

func named(name string) client.ObjectKey { return client.ObjectKey{Namespace: Namespace, Name: name} }

func getSecret(ctx context.Context, c client.Client, w *testapi.Widget) error {
	return c.Get(ctx, named(w.Spec.SecretName), Secret(""))
}
