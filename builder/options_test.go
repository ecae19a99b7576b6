package builder_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("a watch", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		op, w = NewOperator(), Widget("w", testapi.Spec{Flags: map[string]string{"other": "on"}})
		Do(ctx, Create(w))
	})
	flag := func(key, value string) Act { return Edit(w, func() { w.Spec.Flags[key] = value }) }
	blue := predicates.Labeled(labels.SelectorFromSet(labels.Set{"team": "blue"}))

	It("wakes on its own flags, and not on another controller's", func(ctx SpecContext) {
		Expect(widgets(op, builder.When(predicates.FeatureFlagChanged(flagsOf, "other"))).
			Named("other").Complete(Idle)).To(Succeed())
		run(ctx, op, widgets(op, builder.When(predicates.FeatureFlagChanged(flagsOf, "mine", "dns.*"))), Idle)
		for _, act := range []Act{
			flag("mine", "on"), flag("mine", ""), Edit(w, func() { delete(w.Spec.Flags, "mine") }),
			flag("dns.ttl", "1"), flag("dns.ttl", "2"),
		} {
			Expect(Step(ctx, op, act)).To(And(WakeOnly("widget", w), envtest.BeQuiet("other")))
		}
		Expect(Step(ctx, op, flag("other", "off"))).To(And(WakeOnly("other", w), envtest.BeQuiet("widget")))
	})

	It("passes either of two Whens", func(ctx SpecContext) {
		run(ctx, op, widgets(op, builder.When(predicates.LabelChanged()), builder.When(predicates.StatusChanged())), Idle)
		Expect(Step(ctx, op, Relabel(w, "a", "b"))).To(RunTimes(1))
		Expect(Step(ctx, op, Beat(w))).To(RunTimes(1))
		Expect(Step(ctx, op, Resize(w))).To(envtest.BeQuiet())
	})

	DescribeTable("wakes on entering and leaving a scope, and sleeps outside it",
		func(ctx SpecContext, forStatus int, opts ...builder.ForOption) {
			run(ctx, op, widgets(op, opts...), Idle)
			Expect(Step(ctx, op, Resize(w), Create(Widget("outside", testapi.Spec{})))).To(envtest.BeQuiet())
			Expect(Step(ctx, op, Relabel(w, "team", "blue"))).To(WakeOnly("widget", w))
			Expect(Step(ctx, op, Resize(w))).To(WakeOnly("widget", w))
			Expect(Step(ctx, op, Beat(w))).To(RunTimes(forStatus))
			Expect(Step(ctx, op, Relabel(w, "team", "red"))).To(WakeOnly("widget", w))
			Expect(Step(ctx, op, Beat(w), Delete(w))).To(envtest.BeQuiet())
		},
		Entry("with the default", 1, builder.Where(blue)),
		Entry("with a When", 0, builder.Where(blue), builder.When(predicates.PathChanged("spec.size"))),
		Entry("as one token", 0, builder.When(blue.When(predicates.PathChanged("spec.size")))),
		Entry("with predicates", 0, builder.Where(blue), builder.WithPredicates(predicate.GenerationChangedPredicate{})),
	)

	It("passes noise when Loud, and not under AnythingChanged", func(ctx SpecContext) {
		Expect(widgets(op, builder.Loud()).Named("loud").Complete(Idle)).To(Succeed())
		run(ctx, op, widgets(op, builder.When(predicates.AnythingChanged())), Idle)
		Expect(Step(ctx, op, Edit(w, func() { w.ManagedFields[0].Manager = "another" }))).
			To(And(WakeOnly("loud", w), envtest.BeQuiet("widget")))
	})

	It("applies upstream's predicates to every type of event", func(ctx SpecContext) {
		noCreates := predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}
		Expect(widgets(op).Named("filtered").WithEventFilter(noCreates).Complete(Idle)).To(Succeed())
		run(ctx, op, widgets(op, builder.WithPredicates(noCreates)), Idle)
		Expect(Step(ctx, op, Create(Widget("new", testapi.Spec{})))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Beat(w))).To(And(WakeOnly("widget", w), WakeOnly("filtered", w)))
	})

	It("wakes For on this library's annotations, whatever the predicates", func(ctx SpecContext) {
		run(ctx, op, widgets(op, builder.WithPredicates(predicate.GenerationChangedPredicate{})), Idle)
		Expect(Step(ctx, op, Annotate(w, "a", "b"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Annotate(w, "quietwatch.dev/reconcile-requested-at", "now"))).To(RunTimes(1))
	})

	It("wakes an owner when its child is edited, changes status or goes", func(ctx SpecContext) {
		other, child, stray := Widget("other", testapi.Spec{}), &testapi.Gadget{ObjectMeta: Meta("c")}, ConfigMap("stray")
		Do(ctx, Create(other))
		Expect(controllerutil.SetControllerReference(w, child, Env.Client.Scheme())).To(Succeed())
		Expect(controllerutil.SetOwnerReference(other, child, Env.Client.Scheme())).To(Succeed())
		Expect(widgets(op).Named("every").Owns(child, builder.MatchEveryOwner).Complete(Idle)).To(Succeed())
		run(ctx, op, widgets(op).Owns(&testapi.Gadget{}).Owns(&corev1.ConfigMap{}).Owns(&appsv1.Deployment{}), Idle)
		owners := And(WakeOnly("widget", w), WakeOnly("every", w, other))
		Expect(Step(ctx, op, Create(child))).To(owners)
		Expect(Step(ctx, op, Edit(child, func() { child.Spec.Size++ }))).To(owners)
		Expect(Step(ctx, op, Edit(child, func() { child.Status.Phase = "Up" }))).To(owners)
		Expect(Step(ctx, op, Edit(child, func() { child.ManagedFields[0].Manager = "a" }))).To(owners)
		Expect(Step(ctx, op, Create(stray))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Delete(child))).To(owners)
	})

	It("watches metadata, and leaves raw sources alone", func(ctx SpecContext) {
		secret, cm, toWidget := Secret("s"), ConfigMap("c"), handlers.EnqueueKey(KeyOf(w))
		cm.Data = map[string]string{"a": "b"} // With no field, it would have no manager.
		Do(ctx, Create(secret), Create(cm))
		run(ctx, op, builder.ControllerManagedBy(op.Manager).Named("widget").
			WatchesMetadata(&corev1.Secret{}, toWidget).
			WatchesRawSource(source.Kind(op.Manager.GetCache(), &corev1.ConfigMap{},
				handlers.Typed[*corev1.ConfigMap](toWidget))), Idle)
		Expect(Step(ctx, op, Rotate(secret))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Relabel(cm, "a", "b"))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Edit(cm, func() { cm.ManagedFields[0].Manager = "a" }))).To(WakeOnly("widget", w))
	})

	It("wakes when a user's function panics, and logs that once without its value", func(ctx SpecContext) {
		secret := Secret("s")
		Do(ctx, Create(secret))
		named := func(name string, opts ...builder.ForOption) *builder.Builder { return widgets(op, opts...).Named(name) }
		chains := map[string]*builder.Builder{
			"rule":  named("rule", builder.When(predicates.FieldChanged(func(*testapi.Widget) int { panic("hunter2") }))),
			"scope": named("scope", builder.Where(predicates.Satisfying(func(*testapi.Widget) bool { panic("hunter2") }))),
			"predicate": named("predicate",
				builder.WithPredicates(predicate.NewPredicateFuncs(func(client.Object) bool { panic("hunter2") }))),
			"handler": named("handler").Watches(secret, handler.EnqueueRequestsFromMapFunc(
				func(context.Context, client.Object) []reconcile.Request { panic("hunter2") })),
			"reference": named("reference").WatchesReferenced(secret,
				handlers.ByName(func(*testapi.Widget) []string { panic("hunter2") })),
		}
		for _, chain := range chains {
			Expect(chain.Complete(Idle)).To(Succeed())
		}
		Start(ctx, op)
		for range 2 {
			runs := Step(ctx, op, Resize(w))
			Expect(runs).To(And(WakeOnly("rule", w), WakeOnly("scope", w), WakeOnly("predicate", w)))
			Expect(Step(ctx, op, Rotate(secret))).To(And(WakeOnly("handler", w), WakeOnly("reference", w)))
		}
		Expect(Log.Lines("panicked")).To(HaveLen(len(chains)))
		Expect(Log.Lines("hunter2")).To(BeEmpty())
	})
})
