package builder_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("Optional", func() {
	var kind schema.GroupVersionKind
	BeforeEach(func() { kind = schema.GroupVersionKind{Group: Namespace + ".example", Version: "v1", Kind: "Monitor"} })
	monitor := func(name string) *unstructured.Unstructured {
		m := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"secretName": "s"}}}
		m.SetGroupVersionKind(kind)
		m.SetNamespace(Namespace)
		m.SetName(name)
		return m
	}
	definition := func() *apiextensionsv1.CustomResourceDefinition {
		crd := testapi.CRDs()[0]
		crd.Name, crd.Spec.Group, crd.Spec.Scope = "monitors."+kind.Group, kind.Group, apiextensionsv1.NamespaceScoped
		crd.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: "monitors"}
		return crd
	}
	// restricted makes an operator that may read its own kinds, and no CRD.
	restricted := func(ctx context.Context) *envtest.Operator {
		role := &rbacv1.Role{ObjectMeta: Meta("reader"), Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"", testapi.GroupVersion.Group, kind.Group},
			Resources: []string{"secrets", "widgets", "monitors"}, Verbs: []string{"list", "watch"},
		}}}
		Do(ctx, Create(role), Create(&rbacv1.RoleBinding{
			ObjectMeta: Meta("reader"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "reader"}},
		}))
		config, opts := rest.CopyConfig(Env.Config), manager.Options{Scheme: testapi.Scheme()}
		config.Impersonate.UserName, opts.Cache.DefaultNamespaces = "reader", map[string]cache.Config{Namespace: {}}
		op := Must(envtest.NewOperator(config, builder.Instrument(opts)))
		DeferCleanup(op.Stop)
		Expect(op.Manager.GetAPIReader().List(ctx, &apiextensionsv1.CustomResourceDefinitionList{})).
			To(MatchError(apierrors.IsForbidden, "IsForbidden"))
		return op
	}

	It("starts without the CRD, and works when it comes, and when it comes back", func(ctx SpecContext) {
		op, secret, optional := restricted(ctx), Secret("s"), builder.Optional()
		owner, referrer := Widget("owner", testapi.Spec{}), Widget("referrer", testapi.Spec{Value: "m"})
		Do(ctx, Create(owner), Create(referrer))
		var own, owns, refers tally
		Expect(builder.ControllerManagedBy(op.Manager).For(monitor(""), optional).
			WatchesReferenced(secret, handlers.ByPath("spec.secretName")).Complete(&own)).To(Succeed())
		Expect(widgets(op).Named("owns").Owns(monitor(""), optional).Complete(&owns)).To(Succeed())
		run(ctx, op, widgets(op).Named("refers").
			WatchesReferenced(monitor(""), handlers.ByPath("spec.value"), optional), &refers)
		Expect(Log.Lines("The kind is not available")).To(HaveLen(3))
		Expect(Step(ctx, op, Create(secret))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Resize(owner))).To(And(WakeOnly("owns", owner), WakeOnly("refers", owner)))

		reset := func() {
			for _, t := range []*tally{&own, &owns, &refers} {
				t.Store(0)
			}
		}
		works := func() {
			GinkgoHelper()
			reset()
			m := monitor("m")
			Expect(controllerutil.SetControllerReference(owner, m, testapi.Scheme())).To(Succeed())
			Eventually(Create(m)).WithContext(ctx).WithTimeout(time.Minute).Should(Succeed())
			for _, t := range []*tally{&own, &owns, &refers} {
				Eventually(t.Load, 2*time.Minute).ShouldNot(BeZero())
			}
			Expect(Step(ctx, op, Relabel(m, "a", "b"))).
				To(And(WakeOnly("monitor", m), WakeOnly("owns", owner), WakeOnly("refers", referrer)))
			Expect(Step(ctx, op, Rotate(secret))).To(And(WakeOnly("monitor", m), envtest.BeQuiet("owns", "refers")))
			Expect(Step(ctx, op, Create(monitor("unused")))).To(envtest.BeQuiet("owns", "refers"))
		}

		By("waking every owner when the CRD arrives")
		reset()
		Do(ctx, Create(definition()))
		Eventually(owns.Load).Should(BeEquivalentTo(2))
		works()

		By("keeping handlers and indexes while the CRD is away")
		reset()
		Do(ctx, Delete(definition()))
		Eventually(refers.Load).ShouldNot(BeZero())
		Eventually(func() []string { return Log.Lines("Failed to watch") }).ShouldNot(BeEmpty())
		Eventually(func() error { return Create(definition())(ctx) }).Should(Succeed())
		works()
	})

	It("wakes the owners when a CRD that had no object is removed and returns", func(ctx SpecContext) {
		kind, crd := LateKind()
		op := NewOperator()
		Do(ctx, Install(crd), Create(Widget("owner", testapi.Spec{})))
		var owns, watches tally
		thing := Unstructured(kind, "")
		Expect(widgets(op).Named("watches").Watches(thing, &handler.EnqueueRequestForObject{}, builder.Optional()).
			Complete(&watches)).To(Succeed())
		run(ctx, op, widgets(op).Owns(thing, builder.Optional()), &owns)

		Do(ctx, Delete(crd))
		Eventually(func() []string { return Log.Lines("Failed to watch") }).ShouldNot(BeEmpty())
		Expect(owns.Load()).To(BeEquivalentTo(1))
		Eventually(Create(crd)).WithContext(ctx).Should(Succeed())
		Eventually(owns.Load, time.Minute).Should(BeEquivalentTo(2))
		Step(ctx, op)
		Expect([]int32{owns.Load(), watches.Load()}).To(Equal([]int32{2, 1}))
	})

	It("must be said of a referrer whose CRD is absent", func() {
		Expect(builder.ControllerManagedBy(NewOperator().Manager).For(monitor("")).
			WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName")).Complete(Idle)).
			To(MatchError(ContainSubstring("install its CRD first")))
	})

	It("watches a kind that is there from the start", func(ctx SpecContext) {
		op, w := NewOperator(), Widget("w", testapi.Spec{})
		run(ctx, op, widgets(op, builder.Optional(), noStatus), Idle)
		Expect(Step(ctx, op, Create(w))).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Beat(w))).To(envtest.BeQuiet())
	})
})
