package builder_test

import (
	"context"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

// tally counts reconciles that During cannot wait for.
type tally struct{ atomic.Int32 }

func (t *tally) Reconcile(context.Context, reconcile.Request) (reconcile.Result, error) {
	t.Add(1)
	return reconcile.Result{}, nil
}

var _ = Describe("Source", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	var secret *corev1.Secret
	BeforeEach(func(ctx SpecContext) {
		op, w, secret = NewOperator(), Widget("w", testapi.Spec{}), Secret("s")
		Do(ctx, Create(w))
	})
	onData := builder.When(predicates.PathChanged("data"))

	It("keeps its rule in an upstream-built controller", func(ctx SpecContext) {
		src := Must(builder.Source(op.Manager, secret, handlers.EnqueueKey(KeyOf(w)), onData))
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(w).WatchesRawSource(src).Complete(Idle)).To(Succeed())
		Start(ctx, op)
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Relabel(secret, "a", "b"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Rotate(secret))).To(WakeOnly("widget", w))
	})

	It("joins a running controller, and knows its writes", func(ctx SpecContext) {
		made, template := Secret("made"), Secret("made")
		running := Must(widgets(op).Build(onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			if w.Spec.Size == 0 {
				return nil
			}
			return client.IgnoreAlreadyExists(c.Create(ctx, template.DeepCopy()))
		})))
		Start(ctx, op)
		Expect(Step(ctx, op, Create(secret))).To(envtest.BeQuiet())
		src := Must(builder.Source(op.Manager, secret, handlers.EnqueueKey(KeyOf(w)), onData, builder.IgnoreOwnWrites()))
		Expect(Step(ctx, op, func(context.Context) error { return running.Watch(src) })).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Relabel(secret, "a", "b"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(1))
		Expect(Step(ctx, op, Rotate(made))).To(WakeOnly("widget", w))
	})

	It("watches a second cluster, and not the first", func(ctx SpecContext) {
		env := Must(envtest.Start(ctx, envtest.Options{}))
		DeferCleanup(env.Stop)
		op = NewOperator() // Made later, so that it stops before the server that it watches.
		second := Must(cluster.New(env.Config))
		Expect(op.Manager.Add(second)).To(Succeed())
		var runs tally
		src := Must(builder.Source(second, secret, handlers.EnqueueKey(KeyOf(w)), onData))
		run(ctx, op, builder.ControllerManagedBy(op.Manager).Named("far").WatchesRawSource(src), &runs)
		Expect(Step(ctx, op, Create(secret))).To(envtest.BeQuiet())

		far := Secret("far")
		far.Namespace = Must(env.NewNamespace(ctx))
		Expect(env.Client.Create(ctx, far)).To(Succeed())
		Eventually(runs.Load).Should(BeEquivalentTo(1))
		far.Data = map[string][]byte{"key": {'x'}}
		Expect(env.Client.Update(ctx, far)).To(Succeed())
		Eventually(runs.Load).Should(BeEquivalentTo(2))
	})
})
