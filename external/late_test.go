package external_test

import (
	"context"
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/external"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

func givenUp(ctx context.Context) []string {
	GinkgoHelper()
	var record struct{ GivenUp []string }
	Expect(json.Unmarshal([]byte(condition(ctx, recordType)().Message), &record)).To(Succeed())
	return record.GivenUp
}

type findsTheirs struct{ *cloud }

func (findsTheirs) Find(context.Context, *widget, string) (string, bool, error) {
	return "theirs", true, nil
}

var _ = Describe("an attempt that was given up", func() {
	var attempt string
	// giveUp leaves w with r-2, and returns a process that has not seen how that came about.
	giveUp := func(ctx context.Context) *envtest.Operator {
		GinkgoHelper()
		crash(ctx, false)
		attempt = w.Annotations[attemptKey]
		first := start(ctx, finder)
		expectOwns(ctx, "r-2")
		Expect(first.Stop()).To(Succeed())
		Expect(reports("AttemptGivenUp")).To(ConsistOf(ContainSubstring(attempt)))
		return start(ctx, finder)
	}
	appear := func() { sky.with(func() { sky.resources["late"] = &resource{attempt: attempt, value: "other"} }) }

	It("has its resource deleted by a later reconcile, and is then forgotten", func(ctx SpecContext) {
		op := giveUp(ctx)
		Expect(Step(ctx, op, poke())).To(And(RunTimes(1), Not(envtest.HaveWritten())))
		Step(ctx, op, replace())
		appear()
		Step(ctx, op, poke())
		expectOwns(ctx, "r-2")
		expectEvent(ctx, "Warning", "LateResource", ContainSubstring(`"late"`))
		Expect(givenUp(ctx)).To(BeEmpty())
		Step(ctx, op, Delete(w))
		Expect(reports("ResourceLeft")).To(BeEmpty())
	})

	It("has its resource deleted with the object", func(ctx SpecContext) {
		op := giveUp(ctx)
		appear()
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
	})

	It("is named when the object goes, if nothing has appeared", func(ctx SpecContext) {
		Step(ctx, giveUp(ctx), Delete(w))
		expectEvent(ctx, "Normal", "ResourceLeft", ContainSubstring(attempt))
	})

	DescribeTable("has its resource reported and kept", func(ctx SpecContext, key, value string) {
		op := giveUp(ctx)
		appear()
		Step(ctx, op, Annotate(w, key, value))
		Expect(sky.ids()).To(ContainElement("late"))
		Expect(reports("LateResource")).To(ConsistOf(ContainSubstring("late")))
	},
		Entry("if the policy is orphan", policyKey, "orphan"),
		Entry("if the policy is misspelt", policyKey, "orphn"),
		Entry("if it is the current one", nameKey, "late"),
	)

	It("has nothing deleted on the word of a Finder that ignores the attempt", func(ctx SpecContext) {
		Expect(giveUp(ctx).Stop()).To(Succeed())
		sky.resources["theirs"] = &resource{}
		guard := Must(external.NewGuard[*widget](NewPlainOperator().Manager, w, findsTheirs{sky}))
		Expect(guard.Create(ctx, Live(ctx, w))).To(Equal("r-2"))
		Expect(sky.ids()).To(ContainElement("theirs"))
		Expect(reports("LateResource")).To(HaveLen(1))
	})

	It("is not one whose resource was in use before it vanished", func(ctx SpecContext) {
		op := start(ctx, finder)
		Step(ctx, op, Create(w))
		sky.with(func() { sky.resources["r-1"].hidden = true })
		Do(ctx, poke())
		Eventually(sky.creates).Should(Equal(2))
		sky.with(func() { sky.resources["r-1"].hidden = false })
		Step(ctx, op, poke())
		Expect(sky.ids()).To(Equal([]string{"r-1", "r-2"}))
	})

	It("is one of at most eight", func(ctx SpecContext) {
		var attempts []string
		sky.onCreate = func(ctx context.Context, n int, create func() string) (string, error) {
			if n > 10 {
				return create(), nil
			}
			attempts = append(attempts, Live(ctx, same()).Annotations[attemptKey])
			return "", context.DeadlineExceeded
		}
		guard := Must(external.NewGuard[*widget](NewPlainOperator().Manager, w, tagged{sky}, external.WithVisibilityLag(0)))
		Do(ctx, Create(w))
		for i := range 11 {
			Do(ctx, Relabel(w, "ends", fmt.Sprint("pause-", i)))
			_, _ = guard.Create(ctx, w)
		}
		Expect(givenUp(ctx)).To(Equal(attempts[2:]))
	})
})
