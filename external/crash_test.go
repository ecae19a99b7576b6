package external_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("after a crash in Create", func() {
	DescribeTable("it goes on by itself", func(ctx SpecContext, m mode, tookEffect bool, id string, creates int) {
		crash(ctx, tookEffect)
		restarted := time.Now()
		op := start(ctx, m)
		expectOwns(ctx, id)
		Expect(sky.creates()).To(Equal(creates))
		if m == finder && !tookEffect {
			sky.with(func() { Expect(sky.calls[1].Sub(restarted)).To(BeNumerically(">=", lag)) })
		}
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty(), "it is the object's own")
	},
		Entry("with a Finder, if that took effect", finder, true, "r-1", 1),
		Entry("with a Finder, after the lag, if not", finder, false, "r-2", 2),
		Entry("with a deterministic name, if that took effect", deterministic, true, "r-1", 2),
		Entry("with a deterministic name, if not", deterministic, false, "r-2", 2),
	)

	expectStopped := func(ctx SpecContext, op *envtest.Operator) {
		GinkgoHelper()
		Expect(condition(ctx, "Synced")()).To(And(HaveField("Reason", "OutcomeUnknown"), HaveField("Message", twoWaysOut)))
		expectEvent(ctx, "Warning", "OutcomeUnknown", twoWaysOut)
		Expect(Step(ctx, op, Annotate(w, "quietwatch.dev/reconcile-requested-at", "now"))).
			To(And(RunTimes(1), Not(envtest.HaveWritten()), Not(envtest.HaveRequeued())))
		Expect(sky.creates()).To(Equal(1))
	}
	wayOut := func(tookEffect bool) Act {
		if tookEffect {
			return Annotate(w, nameKey, "r-1")
		}
		return Edit(w, func() { delete(w.Annotations, attemptKey) })
	}

	DescribeTable("else it stops until", func(ctx SpecContext, tookEffect bool, id string, rule builder.ForOption) {
		crash(ctx, tookEffect)
		op := start(ctx, neither, rule)
		expectStopped(ctx, op)
		Step(ctx, op, wayOut(tookEffect))
		expectOwns(ctx, id)
	},
		Entry("a person sets the name", true, "r-1", builder.When(predicates.LifecycleOnly())),
		Entry("a person removes the attempt", false, "r-2", builder.WithPredicates(predicate.GenerationChangedPredicate{})),
	)

	DescribeTable("a deleted object leaks nothing", func(ctx SpecContext, m mode, tookEffect bool) {
		crash(ctx, tookEffect)
		Do(ctx, Delete(w))
		if op := start(ctx, m); m == neither {
			expectStopped(ctx, op)
			Step(ctx, op, wayOut(tookEffect))
		}
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
		if m != deterministic {
			Expect(sky.creates()).To(Equal(1))
		}
	},
		Entry("with a Finder, if Create took effect", finder, true),
		Entry("with a Finder, if not", finder, false),
		Entry("with a deterministic name", deterministic, true),
		Entry("with neither, once a person sets the name", neither, true),
		Entry("with neither, once a person removes the attempt", neither, false),
	)
})
