package handlers_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("an owner by annotation", func() {
	const ownerKey, kindKey = "operator-sdk/primary-resource", "operator-sdk/primary-resource-type"
	var op *envtest.Operator
	var far *testapi.Widget
	var global *testapi.Cluster
	BeforeEach(func() {
		op, global = NewPlainOperator(), Cluster("c", testapi.Spec{})
		far = &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "far", Name: "w"}}
	})
	start := func(ctx context.Context, owned client.Object) {
		watching(op, "widget", owned, Must(handlers.EnqueueForAnnotatedOwner(op.Manager, far)))
		watching(op, "cluster", owned, Must(handlers.EnqueueForAnnotatedOwner(op.Manager, global)))
		Start(ctx, op)
	}

	DescribeTable("wakes, as does the owner before it", func(ctx SpecContext, newOwned func() client.Object) {
		owned := newOwned()
		start(ctx, owned)
		give := func(owner client.Object) Act {
			return Edit(owned, func() { Expect(handlers.SetAnnotatedOwner(owner, owned, testapi.Scheme())).To(Succeed()) })
		}
		Expect(Step(ctx, op, Create(owned), Annotate(owned, "a", "b"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, give(far))).To(And(WakeOnly("widget", far), envtest.BeQuiet("cluster")))
		Expect(owned.GetAnnotations()).
			To(Equal(map[string]string{"a": "b", ownerKey: "far/w", kindKey: "Widget.test.quietwatch.dev"}))
		Expect(Step(ctx, op, give(global))).To(And(WakeOnly("widget", far), WakeOnly("cluster", global)))
		Expect(Step(ctx, op, Delete(owned))).To(And(envtest.BeQuiet("widget"), WakeOnly("cluster", global)))
	},
		Entry("for a namespaced object", func() client.Object { return Secret("s") }),
		Entry("for a cluster-scoped object", func() client.Object { return Cluster("owned", testapi.Spec{}) }),
	)

	It("is read as Operator SDK or a person wrote it", func(ctx SpecContext) {
		start(ctx, &corev1.Secret{})
		annotated := func(owner, kind string) envtest.Activity {
			return Step(ctx, op, Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{
				Namespace: Namespace, GenerateName: "s-", Annotations: map[string]string{ownerKey: owner, kindKey: kind},
			}}))
		}
		Expect(annotated(" far / w ", " widget.Test.quietwatch.dev ")).To(WakeOnly("widget", far))
		Expect(annotated("w", "Widget.test.quietwatch.dev")).To(WakeOnly("widget", Widget("w", testapi.Spec{})))
		Expect(annotated("/"+global.Name, "Cluster.test.quietwatch.dev")).To(WakeOnly("cluster", global))
		Expect(annotated(global.Name, "Cluster.test.quietwatch.dev")).To(WakeOnly("cluster", global))
		Expect(annotated("far/w", "Widget.other.example")).To(envtest.BeQuiet())
		Expect(annotated("far/", "Widget.test.quietwatch.dev")).To(envtest.BeQuiet())
	})

	It("must have a name", func() {
		owned := Secret("s")
		Expect(handlers.SetAnnotatedOwner(&testapi.Widget{}, owned, testapi.Scheme())).
			To(MatchError(ContainSubstring("the owner has no name")))
		Expect(owned.Annotations).To(BeEmpty())
	})
})
