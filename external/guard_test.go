package external_test

import (
	"context"
	"errors"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("a Guard on a type with conditions", func() {
	var guard *external.Guard[*widget]
	JustBeforeEach(func(ctx SpecContext) {
		Do(ctx, Create(w))
		guard = newGuard(neither)
	})

	It("keeps its resource through a loss and a restart", func(ctx SpecContext) {
		Expect(guard.Create(ctx, w)).To(Equal("r-1"))
		Do(ctx, wipe())
		Expect(newGuard(neither).Create(ctx, w)).To(Equal("r-1"))
		Expect(Env.Client.Status().Update(ctx, w)).To(Succeed(), "the caller's object is up to date")
	})

	It("starts again if its caller removes the attempt and the name", func(ctx SpecContext) {
		Expect(guard.Create(ctx, w)).To(Equal("r-1"))
		Do(ctx, Edit(w, func() {
			delete(w.Annotations, attemptKey)
			delete(w.Annotations, nameKey)
		}))
		Expect(guard.Create(ctx, w)).To(Equal("r-2"))
	})

	It("does not store its caller's unfinished status", func(ctx SpecContext) {
		w.Status.Phase = "Unfinished"
		Expect(guard.Create(ctx, w)).To(Equal("r-1"))
		Expect(w.Status.Phase).To(Equal("Unfinished"))
		Expect(Live(ctx, same()).Status.Phase).To(BeEmpty())
	})

	It("needs a value for a required field of the status, and says so", func(ctx SpecContext) {
		crd := &unstructured.Unstructured{}
		crd.SetAPIVersion("apiextensions.k8s.io/v1")
		crd.SetKind("CustomResourceDefinition")
		crd.SetName("widgets.test.quietwatch.dev")
		require := func(ctx context.Context, fields string, outcome OmegaMatcher) {
			Expect(Env.Client.Patch(ctx, crd, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","value":`+fields+
				`,"path":"/spec/versions/0/schema/openAPIV3Schema/properties/status/required"}]`)))).To(Succeed())
			probe := client.RawPatch(types.MergePatchType, []byte(`{"status":{"value":"probe"}}`))
			Eventually(func() error {
				obj := Widget("probe", testapi.Spec{})
				return errors.Join(client.IgnoreAlreadyExists(Env.Client.Create(ctx, obj)),
					Env.Client.Status().Patch(ctx, obj, probe, client.DryRunAll))
			}).Should(outcome)
		}
		DeferCleanup(func(ctx SpecContext) { require(ctx, `[]`, Succeed()) })
		require(ctx, `["phase"]`, HaveOccurred())

		Expect(guard.Create(ctx, w)).Error().To(MatchError(ContainSubstring("needs a default")))
		Expect(reports("RecordRefused")).To(HaveLen(1))
		Expect(sky.creates()).To(BeZero())
		w.Status.Phase = "Creating"
		Expect(guard.Create(ctx, w)).To(Equal("r-1"))
	})

	It("does not fight a caller who builds the conditions anew", func(ctx SpecContext) {
		var writes []bool
		for range 5 {
			version := w.ResourceVersion
			Expect(guard.Create(ctx, w)).To(Equal("r-1"))
			writes = append(writes, w.ResourceVersion != version)
			Do(ctx, EditStatus(w, func() { w.Status.Conditions = nil }))
		}
		Expect(writes).To(Equal([]bool{true, true, true, false, false}))
		Expect(reports("RecordRemoved")).To(HaveLen(1))
	})

	It("is not misled by a write that takes the status back to a rejected attempt", func(ctx SpecContext) {
		pending := same()
		sky.onCreate = func(ctx context.Context, n int, create func() string) (string, error) {
			if n > 1 {
				return create(), nil
			}
			Live(ctx, pending)
			return "", external.Rejected(errCloud)
		}
		Expect(guard.Create(ctx, w)).Error().To(MatchError(errCloud))
		Do(ctx, EditStatus(w, func() { w.Status = pending.Status }), Resize(w))
		Expect(guard.Create(ctx, w)).To(Equal("r-2"))
	})
})

// bare serves ConfigMaps, which have no status.
type bare struct{ *cloud }

func (c bare) Create(ctx context.Context, _ *corev1.ConfigMap, attempt string) (string, error) {
	return c.cloud.Create(ctx, &widget{}, attempt)
}

type bareFinder struct {
	bare
	byName bool // it ignores the attempt
}

func (c bareFinder) Find(ctx context.Context, _ *corev1.ConfigMap, attempt string) (string, bool, error) {
	if ids := c.ids(); c.byName && len(ids) > 0 {
		return slices.Min(ids), true, nil
	}
	return tagged{c.cloud}.Find(ctx, nil, attempt)
}

var _ = Describe("a Guard on a type with no conditions", func() {
	var obj *corev1.ConfigMap
	JustBeforeEach(func(ctx SpecContext) {
		obj = ConfigMap("c")
		Do(ctx, Create(obj))
	})
	lose := func() Act { return Edit(obj, func() { obj.Annotations = nil }) }
	process := func(m mode) *external.Guard[*corev1.ConfigMap] {
		_, opts := m.outside()
		var creator external.Creator[*corev1.ConfigMap] = bare{sky}
		if m == finder {
			creator = bareFinder{bare: bare{sky}}
		}
		return Must(external.NewGuard(NewPlainOperator().Manager, obj, creator, opts...))
	}

	It("remembers a resource that it has only seen, and restores the annotations once", func(ctx SpecContext) {
		Expect(process(neither).Create(ctx, obj)).To(Equal("r-1"))
		guard := process(neither)
		var restored []string
		for range 4 {
			Expect(guard.Create(ctx, obj)).To(Equal("r-1"))
			restored = append(restored, Live(ctx, obj).Annotations[nameKey])
			Do(ctx, lose())
		}
		Expect(restored).To(Equal([]string{"r-1", "r-1", "", ""}))
		Expect(reports("RecordRemoved")).To(ConsistOf(ContainSubstring("a restart may create")))
	})

	DescribeTable("recovers the first attempt after a restart", func(ctx SpecContext, m mode) {
		Expect(process(m).Create(ctx, obj)).To(Equal("r-1"))
		Do(ctx, lose())
		Expect(process(m).Create(ctx, obj)).To(Equal("r-1"))
		Expect(sky.ids()).To(HaveLen(1))
	}, Entry("with a Finder", finder), Entry("with a deterministic name", deterministic))

	It("does not take a resource that a Finder finds for any attempt", func(ctx SpecContext) {
		sky.resources["theirs"] = &resource{}
		guard := Must(external.NewGuard[*corev1.ConfigMap](NewPlainOperator().Manager, obj, bareFinder{bare{sky}, true}))
		Expect(guard.Create(ctx, obj)).Error().To(MatchError(external.ErrOutcomeUnknown))
	})
})
