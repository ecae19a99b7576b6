package envtest_test

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/harness"
)

type (
	requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	rateLimiter  = workqueue.TypedRateLimiter[reconcile.Request]
)

var _ = DescribeTableSubtree("A controller with", func(opts controller.Options) {
	var calls *atomic.Int32

	start := func(ctx context.Context, outcome func() (ctrl.Result, error)) *envtest.Operator {
		calls = &atomic.Int32{}
		op := newOperator(ctrl.Options{})
		debounce := handler.Funcs{CreateFunc: func(_ context.Context, e event.CreateEvent, q requestQueue) {
			q.AddAfter(reconcile.Request{NamespacedName: key(e.Object.GetName())}, 200*time.Millisecond)
		}}
		counted := reconcile.Func(func(context.Context, reconcile.Request) (ctrl.Result, error) {
			calls.Add(1)
			return outcome()
		})
		Expect(forConfigMaps(op).Watches(&corev1.Secret{}, debounce).WithOptions(opts).Complete(counted)).To(Succeed())
		Expect(op.Start(ctx)).To(Succeed())
		return op
	}

	It("has a handler's delay awaited, and its own requeue held only within a step", func(ctx SpecContext) {
		op := start(ctx, func() (ctrl.Result, error) { return ctrl.Result{RequeueAfter: time.Millisecond}, nil })

		activity := step(ctx, op, create(ctx, secret("a")))
		Expect(activity.Reconciles).To(ConsistOf(HaveField("Key", key("a"))))
		Expect(activity).To(envtest.HaveRequeued("maps"))
		Eventually(calls.Load).Within(patience).Should(BeNumerically(">", 10))
		Expect(step(ctx, op, create(ctx, configMap("b")))).NotTo(envtest.HaveReconciled("maps", key("a")))
	})

	DescribeTable("has five retries awaited and the rest held", func(ctx SpecContext, run func() (ctrl.Result, error)) {
		op := start(ctx, run)
		Expect(step(ctx, op, create(ctx, configMap("a"))).Reconciles).To(HaveLen(6))
		Eventually(calls.Load).Within(patience).Should(BeNumerically(">", 6))
	},
		Entry("after an error", func() (ctrl.Result, error) { return ctrl.Result{}, errors.New("no") }),
		Entry("after a panic", func() (ctrl.Result, error) { panic("no") }),
		//nolint:staticcheck // Deprecated, and still honoured upstream.
		Entry("after Requeue", func() (ctrl.Result, error) { return ctrl.Result{Requeue: true}, nil }),
	)
},
	Entry("the default queue", controller.Options{}),
	Entry("its own plain queue and four workers", controller.Options{
		MaxConcurrentReconciles: 4,
		NewQueue: func(_ string, limiter rateLimiter) requestQueue {
			return workqueue.NewTypedRateLimitingQueue(limiter)
		},
	}),
)

var _ = It("waits for the library's background work, under the user's base context", func(ctx SpecContext) {
	type mark struct{}
	op := newOperator(ctrl.Options{BaseContext: func() context.Context {
		return context.WithValue(context.Background(), mark{}, "from-base")
	}})
	background := handler.Funcs{CreateFunc: func(ctx context.Context, _ event.CreateEvent, q requestQueue) {
		done := harness.Busy(ctx, "a look-up")
		name, _ := ctx.Value(mark{}).(string)
		time.AfterFunc(200*time.Millisecond, func() {
			defer done()
			q.Add(reconcile.Request{NamespacedName: key(name)})
		})
	}}
	Expect(forConfigMaps(op).Watches(&corev1.Secret{}, background).Complete(idle)).To(Succeed())
	Expect(op.Start(ctx)).To(Succeed())

	Expect(step(ctx, op, create(ctx, secret("a")))).To(envtest.HaveReconciled("maps", key("from-base")))
})
