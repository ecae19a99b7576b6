package builder_test

import (
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("For under DesiredStateChanged", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	BeforeEach(func() { op, w = NewOperator(), Widget("w", testapi.Spec{}) })

	It("wakes on metadata, and sleeps through status and managedFields", func(ctx SpecContext) {
		run(ctx, op, widgets(op, noStatus), Idle)
		Expect(Step(ctx, op, Create(w))).To(RunTimes(1))
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "a", UID: "a"}
		for _, act := range []Act{
			Resize(w), Relabel(w, "a", "b"), Annotate(w, "a", "b"),
			Edit(w, func() { w.OwnerReferences = append(w.OwnerReferences, owner) }),
			Edit(w, func() { w.Finalizers = []string{"a.example/a"} }),
			Edit(w, func() { w.Finalizers = nil }),
		} {
			Expect(Step(ctx, op, act)).To(RunTimes(1))
		}
		Expect(Step(ctx, op, Beat(w))).To(envtest.BeQuiet())
		version := w.ResourceVersion
		Expect(Step(ctx, op, Edit(w, func() { w.ManagedFields[0].Manager = "another" }))).To(envtest.BeQuiet())
		Expect(w.ResourceVersion).NotTo(Equal(version))
		Expect(Step(ctx, op, EditStatus(w, func() { w.Status = testapi.Status{} }))).To(RunTimes(1))
		Expect(Step(ctx, op, Delete(w))).To(RunTimes(1))
	})

	It("sleeps through the controller's own status write", func(ctx SpecContext) {
		run(ctx, op, widgets(op, noStatus), onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			w.Status.Heartbeat++
			return c.Status().Update(ctx, w)
		}))
		Expect(Step(ctx, op, Create(w))).To(RunTimes(1))
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(1))
		Expect(Live(ctx, w).Status.Heartbeat).To(BeEquivalentTo(2))
	})

	It("sleeps through status where that moves the generation", func(ctx SpecContext) {
		c, g := op.Manager.GetClient(), &testapi.Gadget{ObjectMeta: Meta("g")}
		run(ctx, op, builder.ControllerManagedBy(op.Manager).For(&testapi.Gadget{}, noStatus),
			reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				var g testapi.Gadget
				if err := c.Get(ctx, request.NamespacedName, &g); err != nil {
					return reconcile.Result{}, err
				}
				g.Status.Heartbeat++
				return reconcile.Result{}, c.Update(ctx, &g)
			}))
		Expect(Step(ctx, op, Create(g))).To(RunTimes(1))
		Expect(Step(ctx, op, Edit(g, func() { g.Status.Phase = "Up" }))).To(envtest.BeQuiet())
		Expect(g.Generation).To(BeEquivalentTo(3))
		Expect(Step(ctx, op, Edit(g, func() { g.Spec.Size++ }))).To(RunTimes(1))
	})

	It("does not loop on a condition's timestamp, even when it hears status", func(ctx SpecContext) {
		var clock atomic.Int64
		run(ctx, op, widgets(op, builder.When(predicates.AnythingChanged())),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				now := metav1.NewTime(time.Unix(clock.Add(1), 0))
				w.Status.Conditions = []metav1.Condition{{Type: "Up", Status: "True", Reason: "Up", LastTransitionTime: now}}
				return c.Status().Update(ctx, w)
			}))
		Expect(Step(ctx, op, Create(w))).To(RunTimes(2))
		Expect(Live(ctx, w).Status.Conditions[0].LastTransitionTime.Unix()).To(BeEquivalentTo(2))
	})

	DescribeTable("runs again after adding a finalizer and returning",
		func(ctx SpecContext, write func(ctx context.Context, c client.Client, before, w *testapi.Widget) error) {
			b := widgets(op, noStatus)
			run(ctx, op, b, onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				if before := w.DeepCopy(); controllerutil.AddFinalizer(w, "a.example/a") {
					return write(ctx, c, before, w)
				}
				w.Status.Phase = "Done"
				return c.Status().Update(ctx, w)
			}))
			Expect(Step(ctx, op, Create(w))).To(RunTimes(2))
			Expect(Live(ctx, w).Status.Phase).To(Equal("Done"))
		},
		Entry("by Update", func(ctx context.Context, c client.Client, _, w *testapi.Widget) error {
			return c.Update(ctx, w)
		}),
		Entry("by Patch", func(ctx context.Context, c client.Client, before, w *testapi.Widget) error {
			return c.Patch(ctx, w, client.MergeFrom(before))
		}),
	)

	It("wakes when deletion starts on a kind with no generation, whatever the rule", func(ctx SpecContext) {
		cm := ConfigMap("held")
		cm.Finalizers = []string{"a.example/a"}
		Do(ctx, Create(cm))
		Expect(builder.ControllerManagedBy(op.Manager).Named("default").For(cm).Complete(Idle)).To(Succeed())
		run(ctx, op, builder.ControllerManagedBy(op.Manager).
			For(&corev1.ConfigMap{}, builder.When(predicates.GenerationChanged())), Idle)
		Expect(Step(ctx, op, Delete(cm))).To(And(WakeOnly("configmap", cm), WakeOnly("default", cm)))
		Expect(Live(ctx, cm).Generation).To(BeZero())
	})
})
