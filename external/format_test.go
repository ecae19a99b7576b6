package external_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/external"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

// open creates w in one of the states of a fixture, and r-1 for it. The fixtures hold objects as the library stored
// them, with their UID replaced by a placeholder.
func open(ctx context.Context, version int, state string) {
	GinkgoHelper()
	load := func(uid types.UID) *widget {
		var states map[string]*widget
		text := string(Must(os.ReadFile(fmt.Sprintf("testdata/format%d.yaml", version))))
		Expect(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "<uid>", string(uid))), &states)).To(Succeed())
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

var _ = DescribeTableSubtree("an object in format version", func(version int) {
	DescribeTable("opens, and survives a replacement", func(ctx SpecContext, state, reason string, remains bool) {
		open(ctx, version, state)
		annotations := maps.Clone(w.Annotations)
		if version == 1 && annotations[createdKey] == "" {
			annotations[markerKey] = annotations[attemptKey] + annotations[nameKey]
		}
		op := start(ctx, neither)
		Expect(Live(ctx, w).Annotations).To(Equal(annotations))
		Expect(condition(ctx, "Synced")().Reason).To(Equal(reason))

		Expect(op.Stop()).To(Succeed())
		Do(ctx, replace())
		op = start(ctx, neither)
		Expect(Live(ctx, w).Annotations).To(Equal(annotations))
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
		if open(ctx, version, state); state == "rejected" {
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

	It("tries again if a person removed the attempt while no operator ran", func(ctx SpecContext) {
		open(ctx, version, "unknown")
		clear(sky.resources)
		Do(ctx, removeAnnotation(attemptKey))
		start(ctx, neither)
		expectOwns(ctx, "r-1")
	})

	It("finishes its deletion", func(ctx SpecContext) {
		open(ctx, version, "deleting")
		start(ctx, neither)
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
	})
}, Entry("1", 1), Entry("2", 2))

var _ = Describe("an object in format version 1 that has lost its annotations", func() {
	DescribeTable("asks a person", func(ctx SpecContext, state string, m mode, loss func() Act) {
		open(ctx, 1, state)
		Do(ctx, loss())
		op := start(ctx, m)
		Expect(condition(ctx, "Synced")()).To(And(HaveField("Reason", "OutcomeUnknown"),
			HaveField("Message", And(twoWaysOut, ContainSubstring("are lost")))))
		Step(ctx, op, Annotate(w, nameKey, "r-1"))
		expectOwns(ctx, "r-1")
		Expect(sky.creates()).To(BeZero())
	},
		Entry("if it was ready", "created", finder, wipe),
		Entry("if it had adopted a resource", "adopted", deterministic, replace),
		Entry("if its outcome was unknown", "unknown", neither, replace),
	)

	It("creates a resource if the person says that there is none", func(ctx SpecContext) {
		open(ctx, 1, "created")
		clear(sky.resources)
		Do(ctx, replace())
		Step(ctx, start(ctx, finder), removeAnnotation(attemptKey))
		expectOwns(ctx, "r-1")
	})
})

var _ = Describe("an object in format version 2", func() {
	It("works from its status if that is all it has", func(ctx SpecContext) {
		open(ctx, 2, "statusOnly")
		op := start(ctx, neither)
		Expect(Live(ctx, w).Annotations).To(BeEmpty())
		Step(ctx, op, Delete(w))
		Expect(sky.ids()).To(BeEmpty())
		Expect(sky.creates()).To(BeZero())
	})

	It("looks for the attempt that it has given up", func(ctx SpecContext) {
		open(ctx, 2, "givenUp")
		sky.resources["late"] = &resource{attempt: givenUp(ctx)[0]}
		start(ctx, finder)
		expectOwns(ctx, "r-1")
	})

	It("is named by the exported constants", func() {
		Expect([]string{
			external.CreateAttemptAnnotation, external.ExternalNameAnnotation, external.DeletionPolicyAnnotation,
			external.Finalizer, external.ConditionReady, external.ConditionSynced,
		}).To(Equal([]string{attemptKey, nameKey, policyKey, finalizer, "Ready", "Synced"}))
	})
})
