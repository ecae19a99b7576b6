package external_test

import (
	"context"
	"maps"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/external"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("an attempt that the API server does not store", func() {
	expectNothingCreated := func(ctx context.Context, op *envtest.Operator) {
		GinkgoHelper()
		guard := Must(external.NewGuard[*widget](op.Manager, &widget{}, sky))
		for range 3 {
			Expect(guard.Create(ctx, Live(ctx, w))).Error().To(MatchError(ContainSubstring("did not store it")))
		}
		Expect(sky.creates()).To(BeZero())
	}

	It("creates nothing with a dry-run client", func(ctx SpecContext) {
		Do(ctx, Create(w))
		expectNothingCreated(ctx, NewOperator(func(opts *manager.Options) { opts.Client.DryRun = ptr.To(true) }))
	})

	It("creates nothing if a webhook removes the annotation", func(ctx SpecContext) {
		Do(ctx, Create(w), MutateUpdates("widgets", `[{"op":"add","path":"/metadata/annotations","value":{}}]`))
		Eventually(func() (map[string]string, error) {
			err := Annotate(w, "probe", "1")(ctx)
			return Live(ctx, w).Annotations, err
		}).Should(BeEmpty())
		expectNothingCreated(ctx, NewOperator())
	})

	It("creates nothing if a webhook removes the finalizer", func(ctx SpecContext) {
		Do(ctx, Create(w), MutateUpdates("widgets", `[{"op":"add","path":"/metadata/finalizers","value":[]}]`))
		Eventually(func() ([]string, error) {
			err := Edit(w, func() { w.Finalizers = []string{"example.com/probe"} })(ctx)
			return Live(ctx, w).Finalizers, err
		}).Should(BeEmpty())
		op := start(ctx, neither)
		Expect(Step(ctx, op, Resize(w)).Reconciles[0].Err).To(MatchError(ContainSubstring("did not store it")))
		Expect(sky.creates()).To(BeZero())
	})
})

// The file holds objects as the first release stored them, with their UID replaced by a placeholder.
var _ = Describe("an object in format version 1", func() {
	open := func(ctx context.Context, state string) {
		GinkgoHelper()
		load := func(uid types.UID) *widget {
			var states map[string]*widget
			text := strings.ReplaceAll(string(Must(os.ReadFile("testdata/format1.yaml"))), "<uid>", string(uid))
			Expect(yaml.UnmarshalStrict([]byte(text), &states)).To(Succeed())
			Expect(states).To(HaveKey(state))
			return states[state]
		}
		Do(ctx, Create(w))
		stored := load(w.UID)
		Do(ctx, Edit(w, func() { w.Annotations, w.Finalizers = stored.Annotations, stored.Finalizers }),
			EditStatus(w, func() { w.Status = stored.Status }))
		if stored.DeletionTimestamp != nil {
			Do(ctx, Delete(w))
		}
		sky.resources["r-1"] = &resource{attempt: stored.Annotations[attemptKey]}
	}

	DescribeTable("opens unchanged", func(ctx SpecContext, state, reason string, remains bool) {
		open(ctx, state)
		annotations := maps.Clone(w.Annotations)
		op := start(ctx, neither)
		Expect(Live(ctx, w).Annotations).To(Equal(annotations))
		Expect(condition(ctx, "Synced")().Reason).To(Equal(reason))
		Expect(sky.creates()).To(BeZero())
		Step(ctx, op, Delete(w))
		Expect(sky.ids()).To(WithTransform(func(ids []string) bool { return len(ids) > 0 }, Equal(remains)))
	},
		Entry("when it has created its resource", "created", "Synced", false),
		Entry("when it has adopted one", "adopted", "Synced", true),
		Entry("when its policy is orphan", "orphan", "Synced", true),
		Entry("when its outcome is unknown", "unknown", "OutcomeUnknown", true),
	)

	DescribeTable("goes on to own one resource", func(ctx SpecContext, state string, m mode) {
		if open(ctx, state); state == "rejected" {
			clear(sky.resources)
		}
		start(ctx, m)
		expectOwns(ctx, "r-1")
	},
		Entry("after a rejected Create", "rejected", neither),
		Entry("after a crash, with a Finder", "pending", finder),
		Entry("after a crash, with a deterministic name", "pending", deterministic),
		Entry("after a person named the resource", "claimed", neither),
	)

	It("finishes its deletion", func(ctx SpecContext) {
		open(ctx, "deleting")
		start(ctx, neither)
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
	})

	It("is named by the exported constants", func() {
		Expect([]string{
			external.CreateAttemptAnnotation, external.ExternalNameAnnotation, external.DeletionPolicyAnnotation,
			external.Finalizer, external.ConditionReady, external.ConditionSynced,
		}).To(Equal([]string{attemptKey, nameKey, policyKey, finalizer, "Ready", "Synced"}))
	})
})
