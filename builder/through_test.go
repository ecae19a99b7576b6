package builder_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("Through", func() {
	byValue, bySecretName := handlers.ByPath("spec.value"), handlers.ByPath("spec.secretName")
	gadget := func(name string, spec testapi.Spec) *testapi.Gadget {
		return &testapi.Gadget{ObjectMeta: Meta(name), Spec: spec}
	}

	It("wakes for the target and for the object in the middle", func(ctx SpecContext) {
		op, secret, next := NewOperator(), Secret("s"), Secret("next")
		w, direct := Widget("w", testapi.Spec{Value: "g"}), Widget("direct", testapi.Spec{SecretName: "s"})
		middle, spare := gadget("g", testapi.Spec{SecretName: "s"}), gadget("spare", testapi.Spec{SecretName: "s"})
		Do(ctx, Create(w), Create(direct), Create(Widget("other", testapi.Spec{Value: "h"})))
		run(ctx, op, widgets(op, builder.When(predicates.LifecycleOnly())).
			WatchesReferenced(secret, byValue.Through(middle, bySecretName).Or(bySecretName)), Idle)
		Expect(Step(ctx, op, Create(spare), Create(next), Resize(w))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Create(middle))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", w, direct))
		Expect(Step(ctx, op, Edit(middle, func() { middle.Spec.SecretName = "next" }))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Rotate(secret))).To(WakeOnly("widget", direct))
		Expect(Step(ctx, op, Rotate(next))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Delete(middle))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Rotate(next))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Edit(w, func() { w.Spec.Value = "spare" }))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Rotate(secret))).To(WakeOnly("widget", w, direct))
	})

	DescribeTable("passes two objects", func(ctx SpecContext, ref handlers.Reference) {
		op, secret, cluster := NewOperator(), Secret("s"), Cluster("c", testapi.Spec{SecretName: "s"})
		w, middle := Widget("w", testapi.Spec{Value: "g"}), gadget("g", testapi.Spec{Value: cluster.Name})
		Do(ctx, Create(w), Create(Widget("other", testapi.Spec{Value: "h"})))
		run(ctx, op, widgets(op).WatchesReferenced(secret, ref), Idle)
		for _, act := range []Act{Create(middle), Create(cluster), Create(secret)} {
			Expect(Step(ctx, op, act)).To(WakeOnly("widget", w))
		}
		Expect(Step(ctx, op, Create(Secret("unused")), Create(Cluster("unused", cluster.Spec)))).To(envtest.BeQuiet())
	},
		Entry("chained",
			byValue.Through(&testapi.Gadget{}, byValue).Through(&testapi.Cluster{}, bySecretName)),
		Entry("nested",
			byValue.Through(&testapi.Gadget{}, byValue.Through(&testapi.Cluster{}, bySecretName))),
	)
})
