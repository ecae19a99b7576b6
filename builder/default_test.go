package builder_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/metrics"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

// postponedEvents returns the metric of the controller that is named after the spec's namespace.
func postponedEvents() (events float64) {
	// To gather every metric of the suite would take so long that the events of a test would not repeat often enough.
	alone := prometheus.NewRegistry()
	alone.MustRegister(metrics.Postponed)
	for _, family := range Must(alone.Gather()) {
		for _, m := range family.GetMetric() {
			if m.GetLabel()[0].GetValue() == Namespace {
				events += m.GetCounter().GetValue()
			}
		}
	}
	return events
}

var _ = DescribeTableSubtree("a watch with no rule", func(instrumented bool) {
	var op *envtest.Operator
	var w *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		if w = Widget("w", testapi.Spec{SecretName: "s"}); instrumented {
			op = NewOperator()
		} else {
			op = NewPlainOperator()
		}
		Do(ctx, Create(w))
	})
	// churn repeats the act outside any step, until some of its events have been postponed.
	churn := func(ctx context.Context, act Act) {
		GinkgoHelper()
		Eventually(func() float64 {
			Do(ctx, act)
			return postponedEvents()
		}).Should(BeNumerically(">=", 5))
	}

	DescribeTable("wakes for the status and for noise", func(ctx SpecContext, opts ...builder.ForOption) {
		run(ctx, op, widgets(op, opts...), Idle)
		Expect(Step(ctx, op, Beat(w))).To(RunTimes(1))
		Expect(Step(ctx, op, makeNoise(w))).To(RunTimes(1))
		Expect(Step(ctx, op, Edit(w, func() {}))).To(envtest.BeQuiet())
	},
		Entry("with no option"),
		Entry("with an empty list of predicates", builder.WithPredicates()),
		Entry("with only metadata", builder.OnlyMetadata),
	)

	It("postpones a heartbeat, and still reconciles its last change", func(ctx SpecContext) {
		seen := make(chan int64, 10_000)
		run(ctx, op, widgets(op).Named(Namespace),
			onWidget(op, func(_ context.Context, _ client.Client, w *testapi.Widget) error {
				seen <- w.Status.Heartbeat
				return nil
			}))
		churn(ctx, Beat(w))
		Eventually(seen).Should(Receive(Equal(w.Status.Heartbeat)))
	})

	It("postpones the status of a kind whose status moves the generation, and not its spec", func(ctx SpecContext) {
		g := &testapi.Gadget{ObjectMeta: Meta("g")}
		Do(ctx, Create(g))
		run(ctx, op, builder.ControllerManagedBy(op.Manager).Named(Namespace).For(g), Idle)
		churn(ctx, Edit(g, func() { g.Status.Heartbeat++ }))
		Step(ctx, op)
		before := postponedEvents()
		for range 20 {
			Step(ctx, op, Edit(g, func() { g.Spec.Size++ }))
		}
		Expect(postponedEvents()).To(Equal(before))
	})

	It("postpones the status that a metadata-only For cannot see, but not a Secret's data", func(ctx SpecContext) {
		secret := Secret("s")
		Do(ctx, Create(secret))
		run(ctx, op, widgets(op, builder.OnlyMetadata).Named(Namespace).
			WatchesMetadata(secret, handlers.EnqueueKey(KeyOf(w))), Idle)
		churn(ctx, Beat(w))
		Step(ctx, op)
		before := postponedEvents()
		for range 20 {
			Step(ctx, op, Rotate(secret), Resize(w))
		}
		Expect(postponedEvents()).To(Equal(before))
	})

	It("repairs conditions that were wiped", func(ctx SpecContext) {
		run(ctx, op, widgets(op), onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			if len(w.Status.Conditions) > 0 {
				return nil
			}
			w.Status.Phase = "Up"
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Up", Status: "True", Reason: "Up"})
			return c.Status().Update(ctx, w)
		}))
		Step(ctx, op, EditStatus(w, func() { w.Status.Conditions = nil }))
		Expect(Live(ctx, w).Status.Conditions).To(HaveLen(1))
	})

	DescribeTable("passes the noise of the kind that a reference goes through",
		func(ctx SpecContext, runs int, opts ...builder.WatchesOption) {
			middle := &testapi.Gadget{ObjectMeta: Meta("s"), Spec: testapi.Spec{Value: "v"}}
			Do(ctx, Create(middle))
			ref := handlers.ByPath("spec.secretName").Through(middle, handlers.ByPath("spec.secretName"))
			run(ctx, op, widgets(op).WatchesReferenced(&corev1.Secret{}, ref, opts...), Idle)
			Expect(Step(ctx, op, makeNoise(middle))).To(RunTimes(runs))
		},
		Entry("by default", 1),
		Entry("and when Loud", 1, builder.Loud()),
		Entry("but not under When", 0, noNoise),
	)
},
	Entry("with Instrument", true),
	Entry("without Instrument", false),
)

var _ = Describe("a reconciler that wakes itself", func() {
	start := func(ctx context.Context, status func() string) (*envtest.Operator, *testapi.Widget) {
		op, w := NewOperator(), Widget("w", testapi.Spec{})
		run(ctx, op, widgets(op), onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			return c.Status().Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status()+`}`)))
		}))
		return op, w
	}

	It("comes to rest if it only restamps", func(ctx SpecContext) {
		op, w := start(ctx, func() string { return fmt.Sprintf(`{"value":%q}`, time.Now().Format(time.RFC3339Nano)) })
		Expect(Step(ctx, op, Create(w))).To(RunTimes(3))
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(2))
		Expect(op.Advance(ctx, time.Hour)).To(envtest.BeQuiet())
	})

	It("is held like a requeue after a hundred reconciles, so that a step ends", func(ctx SpecContext) {
		op, w := start(ctx, func() string { return fmt.Sprintf(`{"heartbeat":%d}`, time.Now().UnixMicro()) })
		Expect(len(Step(ctx, op, Create(w)).Reconciles)).To(BeNumerically(">=", 100))
		Expect(op.Advance(ctx, 2*time.Second)).To(envtest.HaveReconciled("widget"))
	})
})
