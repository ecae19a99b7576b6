package reads_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("a tracked List", func() {
	listing := func(opts ...client.ListOption) widgetFunc {
		return func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.List(ctx, &corev1.SecretList{}, opts...)
		}
	}

	It("hears its namespace and no other, or all that are cached", func(ctx SpecContext) {
		near, far := Secret("s"), Secret("s")
		far.Namespace = Must(Env.NewNamespace(ctx))
		op := startTracking(ctx, NewOperator(AlsoCaching(far.Namespace)), listing(client.InNamespace(Namespace)))
		all := startTracking(ctx, NewOperator(AlsoCaching(far.Namespace)), listing())
		for _, act := range []Act{Create(near), Rotate(near), Delete(near)} {
			Expect(Step(ctx, op, act)).To(RunTimes(1))
		}
		Expect(Step(ctx, op, Create(far), Rotate(far))).To(envtest.BeQuiet())
		Expect(Step(ctx, all, Rotate(far))).To(RunTimes(1))
	})

	DescribeTable("hears an object enter, change within it and leave", func(ctx SpecContext, opt client.ListOption) {
		op, secret := NewOperator(), Secret("s")
		Expect(op.Manager.GetFieldIndexer().IndexField(ctx, secret, "team", func(obj client.Object) []string {
			return []string{obj.GetLabels()["team"]}
		})).To(Succeed())
		startTracking(ctx, op, listing(opt))
		Expect(Step(ctx, op, Create(secret), Rotate(secret), Relabel(secret, "tier", "blue"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Relabel(secret, "team", "blue"))).To(RunTimes(1))
		Expect(Step(ctx, op, Rotate(secret))).To(RunTimes(1))
		Expect(Step(ctx, op, Edit(secret, func() { secret.ManagedFields[0].Manager = "a" }))).To(RunTimes(1))
		Expect(Step(ctx, op, Relabel(secret, "tier", "blue"))).To(RunTimes(1))
		Expect(Step(ctx, op, Rotate(secret), Delete(secret))).To(envtest.BeQuiet())
	},
		Entry("by a label's value", client.MatchingLabels{"team": "blue"}),
		Entry("by a label's presence", client.HasLabels{"team"}),
		Entry("by a field index", client.MatchingFields{"team": "blue"}),
	)

	It("leaves the request's own object to the For rule", func(ctx SpecContext) {
		other := Widget("other", testapi.Spec{})
		Do(ctx, Create(other))
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.List(ctx, &testapi.WidgetList{})
		})
		Expect(Step(ctx, op, Beat(w))).To(WakeOnly("widget", other))
	})
})
