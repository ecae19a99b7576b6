package builder_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("a reference", func() {
	var op *envtest.Operator
	var secret *corev1.Secret
	BeforeEach(func() { op, secret = NewOperator(), Secret("s") })
	lifecycle := builder.When(predicates.LifecycleOnly())
	selecting := func(name string, selector *metav1.LabelSelector) *testapi.Widget {
		return Widget(name, testapi.Spec{Selector: selector})
	}
	app := func(value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": value}}
	}
	bySelector := handlers.BySelector(func(w *testapi.Widget) []*metav1.LabelSelector {
		return []*metav1.LabelSelector{w.Spec.Selector}
	})

	It("BySelector wakes present and former referrers in the target's namespace", func(ctx SpecContext) {
		a, b, empty := selecting("a", app("a")), selecting("b", app("b")), selecting("empty", &metav1.LabelSelector{})
		elsewhere := Secret("s")
		elsewhere.Namespace, elsewhere.Labels = Must(Env.NewNamespace(ctx)), app("a").MatchLabels
		op = NewOperator(AlsoCaching(elsewhere.Namespace))
		Do(ctx, Create(a), Create(b), Create(empty), Create(selecting("nil", nil)))
		run(ctx, op, widgets(op).WatchesReferenced(secret, bySelector), Idle)
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", empty))
		Expect(Step(ctx, op, Relabel(secret, "app", "a"))).To(WakeOnly("widget", empty, a))
		Expect(Step(ctx, op, Relabel(secret, "app", "b"))).To(WakeOnly("widget", empty, a, b))
		Expect(Step(ctx, op, Rotate(secret))).To(WakeOnly("widget", empty, b))
		Expect(Step(ctx, op, Delete(secret))).To(WakeOnly("widget", empty, b))
		Expect(Step(ctx, op, Create(elsewhere))).To(envtest.BeQuiet())
	})

	It("BySelector follows a selector that changes", func(ctx SpecContext) {
		w := selecting("w", app("a"))
		Do(ctx, Create(w), Create(secret), Relabel(secret, "app", "a"))
		run(ctx, op, widgets(op, lifecycle).WatchesReferenced(secret, bySelector), Idle)
		Expect(Step(ctx, op, Resize(w))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Edit(w, func() { w.Spec.Selector = app("b") }))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Rotate(secret))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Relabel(secret, "app", "b"))).To(WakeOnly("widget", w))
	})

	It("BySelector logs a malformed selector, which harms no other", func(ctx SpecContext) {
		good, bad := selecting("good", app("a")), selecting("bad", app("hunter2 !"))
		Do(ctx, Create(good), Create(bad), Create(selecting("other", app("b"))))
		run(ctx, op, widgets(op, lifecycle).WatchesReferenced(secret, bySelector), Idle)
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", bad))
		Expect(Step(ctx, op, Relabel(secret, "app", "a"))).To(WakeOnly("widget", good, bad))
		Expect(Log.Lines("selector is malformed")).To(ConsistOf(ContainSubstring(`"bad"`)))
		Expect(Log.Lines("hunter2")).To(BeEmpty())
		Expect(Step(ctx, op, Edit(bad, func() { bad.Spec.Selector = app("b") }))).To(WakeOnly("widget", bad))
		Expect(Step(ctx, op, Rotate(secret))).To(WakeOnly("widget", good))
	})

	It("ByMatch wakes the referrers that match or matched, or whose match panics", func(ctx SpecContext) {
		a, b := Widget("a", testapi.Spec{Value: "a"}), Widget("b", testapi.Spec{Value: "b"})
		Do(ctx, Create(a), Create(b))
		run(ctx, op, widgets(op, lifecycle).WatchesReferenced(secret,
			handlers.ByMatch(func(w *testapi.Widget, s *corev1.Secret) bool {
				if s.Name == "odd" && w.Name == "a" {
					panic("odd")
				}
				return s.Labels["for"] == w.Spec.Value
			})), Idle)
		Expect(Step(ctx, op, Create(secret), Resize(a))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Relabel(secret, "for", "a"))).To(WakeOnly("widget", a))
		Expect(Step(ctx, op, Relabel(secret, "for", "b"))).To(WakeOnly("widget", a, b))
		Expect(Step(ctx, op, Edit(b, func() { b.Spec.Value = "c" }))).To(WakeOnly("widget", b))
		Expect(Step(ctx, op, Rotate(secret))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Create(Secret("odd")))).To(WakeOnly("widget", a))
	})
})
