package builder_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("WatchesReferenced", func() {
	var op *envtest.Operator
	var secret, elsewhere *corev1.Secret
	BeforeEach(func(ctx SpecContext) {
		secret, elsewhere = Secret("s"), Secret("s")
		elsewhere.Namespace = Must(Env.NewNamespace(ctx))
		op = NewOperator(AlsoCaching(elsewhere.Namespace))
	})

	It("wakes the referrers of a Secret that comes, changes or goes, and no other", func(ctx SpecContext) {
		uses, other := Widget("uses", testapi.Spec{SecretName: "s"}), Widget("other", testapi.Spec{SecretName: "t"})
		Do(ctx, Create(uses), Create(other), Create(Widget("none", testapi.Spec{})))
		run(ctx, op, widgets(op).WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName")), Idle)
		for _, act := range []Act{Create(secret), Rotate(secret), Delete(secret)} {
			Expect(Step(ctx, op, act)).To(And(WakeOnly("widget", uses), RunTimes(1)))
		}
		unused := Secret("unused")
		Expect(Step(ctx, op, Create(unused), Rotate(unused), Create(elsewhere), Rotate(elsewhere))).To(envtest.BeQuiet())
	})

	DescribeTable("follows a reference that is pointed elsewhere", func(ctx SpecContext, rule builder.ForOption) {
		w, next := Widget("w", testapi.Spec{SecretName: "s"}), Secret("next")
		Do(ctx, Create(w), Create(secret), Create(next))
		run(ctx, op, widgets(op, rule).WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName")), Idle)
		Expect(Step(ctx, op, Resize(w))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Edit(w, func() { w.Spec.SecretName = "next" }))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Rotate(next))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Rotate(secret))).To(envtest.BeQuiet())
	},
		Entry("under LifecycleOnly", builder.When(predicates.LifecycleOnly())),
		Entry("under a flag rule", builder.When(predicates.FeatureFlagChanged(flagsOf))),
		Entry("under upstream's predicates", builder.WithPredicates(predicate.LabelChangedPredicate{})),
	)

	It("follows a reference across namespaces, and only to the kind that it names", func(ctx SpecContext) {
		refer := func(name string, ref testapi.Ref) *testapi.Widget {
			w := Widget(name, testapi.Spec{Refs: []testapi.Ref{{}, ref}})
			Do(ctx, Create(w))
			return w
		}
		far := refer("far", testapi.Ref{Namespace: elsewhere.Namespace, Name: "s"})
		joined := refer("joined", testapi.Ref{Name: elsewhere.Namespace + "/s"})
		near := refer("near", testapi.Ref{APIVersion: "v1", Kind: "secret", Name: " s "})
		refer("kind", testapi.Ref{Kind: "ConfigMap", Name: "s"})
		refer("group", testapi.Ref{Group: "vault.example", Kind: "Secret", Name: "s"})
		run(ctx, op, widgets(op).WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.refs")), Idle)
		Expect(Step(ctx, op, Create(elsewhere))).To(WakeOnly("widget", far, joined))
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", near))
	})

	It("follows a label selector beside the name", func(ctx SpecContext) {
		kind, crd := LateKind()
		Do(ctx, Install(crd))
		thing := func(name, ref string) *unstructured.Unstructured {
			u := Unstructured(kind, name)
			Expect(json.Unmarshal([]byte(`{"spec":{"from":`+ref+`}}`), &u.Object)).To(Succeed())
			Do(ctx, Create(u))
			return u
		}
		selects := []client.Object{
			thing("labels", `{"name":"other","selector":{"matchLabels":{"team":"blue"}}}`),
			thing("no-name", `{"labelSelector":{"matchExpressions":[{"key":"team","operator":"Exists"}]}}`),
			thing("map", `{"name":"","selector":{"team":"blue"}}`),
			thing("text", `{"selector":"team in (blue)"}`),
		}
		named := thing("named", `{"name":"s","selector":{"matchLabels":{"team":"red"}}}`)
		thing("another-kind", `{"kind":"ConfigMap","selector":{"team":"blue"}}`)
		typed := Widget("typed", testapi.Spec{Ref: &testapi.Ref{Name: "other"}})
		typed.Spec.Ref.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "blue"}}
		Do(ctx, Create(typed), Create(Widget("unset", testapi.Spec{Ref: &testapi.Ref{Name: "other"}})))
		Expect(widgets(op).WatchesReferenced(secret, handlers.ByPath("spec.ref")).Complete(Idle)).To(Succeed())
		run(ctx, op, builder.ControllerManagedBy(op.Manager).For(named).
			WatchesReferenced(secret, handlers.ByPath("spec.from")), Idle)

		Expect(Step(ctx, op, Create(secret))).To(And(WakeOnly("thing", named), envtest.BeQuiet("widget")))
		Expect(Step(ctx, op, Relabel(secret, "team", "blue"))).
			To(And(WakeOnly("thing", append(selects, named)...), WakeOnly("widget", typed)))
	})

	It("follows a reference to another API version of the target", func(ctx SpecContext) {
		ref := &testapi.Ref{APIVersion: "autoscaling/v1", Kind: "HorizontalPodAutoscaler", Name: "a"}
		w, scaler := Widget("w", testapi.Spec{Ref: ref}), &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: Meta("a")}
		scaler.Spec.MaxReplicas = 1
		scaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "A", Name: "a"}
		Do(ctx, Create(w), Create(Widget("other", testapi.Spec{Ref: &testapi.Ref{APIVersion: "v1", Name: "a"}})))
		run(ctx, op, widgets(op).WatchesReferenced(scaler, handlers.ByPath("spec.ref")), Idle)
		Expect(Step(ctx, op, Create(scaler))).To(WakeOnly("widget", w))
	})

	It("matches by name alone if either side is cluster-scoped", func(ctx SpecContext) {
		cluster := Cluster("c", testapi.Spec{SecretName: "s"})
		w := Widget("w", testapi.Spec{Value: cluster.Name})
		Do(ctx, Create(w))
		Expect(builder.ControllerManagedBy(op.Manager).For(&testapi.Cluster{}).
			WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName")).Complete(Idle)).To(Succeed())
		run(ctx, op, widgets(op).WatchesReferenced(&testapi.Cluster{}, handlers.ByPath("spec.value")), Idle)
		Expect(Step(ctx, op, Create(cluster))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Create(Cluster("other", testapi.Spec{})))).To(envtest.BeQuiet("widget"))
		Expect(Step(ctx, op, Create(elsewhere))).To(WakeOnly("cluster", cluster))
		Expect(Step(ctx, op, Create(Secret("unused")))).To(envtest.BeQuiet())
	})
})
