package builder_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("a set-up that would stay silent", func() {
	type chain = func(*envtest.Operator) *builder.Builder
	watching := func(kind client.Object, opts ...builder.WatchesOption) chain {
		return func(op *envtest.Operator) *builder.Builder {
			return widgets(op).Watches(kind, &handler.EnqueueRequestForObject{}, opts...)
		}
	}
	inShop, onStatus := predicates.InNamespace("shop"), builder.When(predicates.LabelChanged(), predicates.StatusChanged())
	referencing := func(op *envtest.Operator) *builder.Builder {
		return widgets(op).WatchesReferenced(&corev1.ConfigMap{}, handlers.ByPath("spec.value"))
	}
	drifting := func(interval time.Duration) chain {
		return func(op *envtest.Operator) *builder.Builder {
			return widgets(op).WithPacing(pacing.Policy{DriftInterval: interval})
		}
	}
	tracking := func(op *envtest.Operator) *builder.Builder { return widgets(op).WatchesReads() }
	mine := labels.SelectorFromSet(labels.Set{"mine": "yes"})

	DescribeTable("warns once", func(ctx SpecContext, text string, b chain, configure ...func(*manager.Options)) {
		op := NewOperator(configure...)
		Do(ctx, Create(ConfigMap("a")), Create(ConfigMap("b")))
		run(ctx, op, b(op), Idle)
		if text == "" {
			Expect(Log.Lines("Warning")).To(BeEmpty())
		} else {
			Expect(Log.Lines("Warning")).To(ConsistOf(And(ContainSubstring(text), ContainSubstring(`"controller":"widget"`))))
		}
	},
		Entry("not of InNamespace on a namespaced kind", "", watching(&testapi.Gadget{}, builder.Where(inShop))),
		Entry("not of every namespace", "", watching(&testapi.Cluster{}, builder.Where(predicates.InNamespace("")))),
		Entry("not of StatusChanged on a kind with a status", "", watching(&testapi.Gadget{}, onStatus)),
		Entry("of a reference into a cache with a label selector", "outside it wakes nobody", referencing,
			selecting(cache.ByObject{Label: mine})),
		Entry("of the same with a default field selector", "outside it wakes nobody", referencing,
			func(opts *manager.Options) {
				opts.Cache.DefaultFieldSelector = fields.OneTermEqualSelector("metadata.name", "a")
			}),
		Entry("not with no selector", "", referencing),
		Entry("of a drift interval below a second", "drift interval is 1ms", drifting(time.Millisecond)),
		Entry("not of one second", "", drifting(time.Second)),
		Entry("of tracked reads that may start no informer", "GetInformer", tracking,
			func(opts *manager.Options) { opts.Cache.ReaderFailOnMissingInformer = true }),
		Entry("not if they may", "", tracking),
	)

	It("warns once of a DriftAfter below a second", func(ctx SpecContext) {
		op, w := NewOperator(), Widget("w", testapi.Spec{})
		run(ctx, op, widgets(op), reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return pacing.DriftAfter(ctx, 900*time.Millisecond), nil
		}))
		Step(ctx, op, Create(w))
		Step(ctx, op, Resize(w))
		Expect(Log.Lines("below one second")).To(HaveLen(1))
	})

	It("warns once of conditions that are somewhere else, when an object shows them", func(ctx SpecContext) {
		kind, crd := LateKind()
		Do(ctx, Install(crd))
		op, route := NewOperator(), Unstructured(kind, "r")
		run(ctx, op, watching(route, builder.When(predicates.ConditionChanged("Ready")))(op), Idle)
		Step(ctx, op, Create(route))
		Expect(Log.Lines("Warning")).To(BeEmpty())
		for _, status := range []string{"False", "True"} {
			Step(ctx, op, Edit(route, func() {
				conditions := []any{map[string]any{"type": "Ready", "status": status}}
				route.Object["status"] = map[string]any{"parents": []any{map[string]any{"conditions": conditions}}}
			}))
		}
		Expect(Log.Lines("Warning")).To(ConsistOf(ContainSubstring("status.parents[*].conditions")))
	})

	It("warns once of InNamespace on a cluster-scoped kind that was absent at set-up", func(ctx SpecContext) {
		kind, crd := LateKind()
		crd.Spec.Scope = apiextensionsv1.ClusterScoped
		op := NewOperator()
		run(ctx, op, watching(Unstructured(kind, ""), builder.Optional(), builder.Where(inShop))(op), Idle)
		Do(ctx, Install(crd), Create(Unstructured(kind, "a")), Create(Unstructured(kind, "b")))
		Eventually(func() []string { return Log.Lines("Warning") }).ShouldNot(BeEmpty())
		Step(ctx, op)
		Expect(Log.Lines("Warning")).To(ConsistOf(ContainSubstring("cluster-scoped")))
	})
})
