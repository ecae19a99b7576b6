package handlers_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("EnqueueReferenced", func() {
	var op *envtest.Operator
	var child *testapi.Gadget
	var a, b *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		op, child = NewPlainOperator(), &testapi.Gadget{ObjectMeta: Meta("child")}
		a, b = Widget("a", testapi.Spec{}), Widget("b", testapi.Spec{})
		a.Labels = map[string]string{"app": "a"}
		Do(ctx, Create(a), Create(b))
	})
	start := func(ctx context.Context, target client.Object, ref handlers.Reference) {
		watching(op, "parent", child, Must(handlers.EnqueueReferenced(op.Manager, target, ref)))
		Start(ctx, op)
		Expect(Step(ctx, op, Create(child))).To(envtest.BeQuiet())
	}
	name := func(ref testapi.Ref) Act { return Edit(child, func() { child.Spec.Ref = &ref }) }

	It("wakes the parent that a child names, and the one that it named", func(ctx SpecContext) {
		start(ctx, a, handlers.ByPath("spec.ref"))
		Expect(Step(ctx, op, name(testapi.Ref{Kind: "Secret", Name: "a"}))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, name(testapi.Ref{Name: "a"}))).To(WakeOnly("parent", a))
		Expect(Step(ctx, op, name(testapi.Ref{Kind: "widget", Name: "b"}))).To(WakeOnly("parent", a, b))
		far := &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "far", Name: "b"}}
		Expect(Step(ctx, op, name(testapi.Ref{Namespace: "far", Name: "b"}))).To(WakeOnly("parent", b, far))
		Expect(Step(ctx, op, Delete(child))).To(WakeOnly("parent", far))
	})

	It("wakes a cluster-scoped parent by name alone", func(ctx SpecContext) {
		parent := Cluster("c", testapi.Spec{})
		start(ctx, parent, handlers.ByPath("spec.ref"))
		Expect(Step(ctx, op, name(testapi.Ref{Name: parent.Name}))).To(WakeOnly("parent", parent))
	})

	It("wakes the parents that a child selects, and all if its selector is malformed", func(ctx SpecContext) {
		start(ctx, a, handlers.BySelector(func(g *testapi.Gadget) []*metav1.LabelSelector {
			return []*metav1.LabelSelector{g.Spec.Selector}
		}))
		selects := func(value string) Act {
			return Edit(child, func() { child.Spec.Selector = metav1.SetAsLabelSelector(map[string]string{"app": value}) })
		}
		Expect(Step(ctx, op, selects("a"))).To(WakeOnly("parent", a))
		Expect(Step(ctx, op, selects("!"))).To(WakeOnly("parent", a, b))
		Expect(Log.Lines("selector is malformed")).To(HaveLen(1))
	})

	It("wakes the parents that match", func(ctx SpecContext) {
		start(ctx, a, handlers.ByMatch(func(g *testapi.Gadget, w *testapi.Widget) bool { return g.Labels["of"] == w.Name }))
		Expect(Step(ctx, op, Relabel(child, "of", "b"))).To(WakeOnly("parent", b))
	})
})
