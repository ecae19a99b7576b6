package external_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

type wrongFind struct{ *cloud }

func (wrongFind) Find(context.Context, *widget, string) (string, error) { return "", nil }

type pointerFind struct{ *cloud }

func (*pointerFind) Find(context.Context, *widget, string) (string, bool, error) {
	return "", false, nil
}

var _ = Describe("the reconciler", func() {
	It("creates, waits until ready, updates and deletes, and is otherwise still", func(ctx SpecContext) {
		sky.onCreate = func(_ context.Context, _ int, create func() string) (string, error) {
			id := create()
			sky.with(func() { sky.resources[id].unready = true })
			return id, nil
		}
		op := start(ctx, neither)
		Expect(Step(ctx, op, Create(w))).To(envtest.HaveRequeued())
		Expect(condition(ctx, "Ready")()).To(HaveField("Reason", "Unavailable"))
		Expect(w.Finalizers).To(Equal([]string{finalizer}))
		sky.with(func() { sky.resources["r-1"].unready = false })
		expectOwns(ctx, "r-1")

		Expect(Step(ctx, op, poke())).To(And(RunTimes(1), Not(envtest.HaveWritten()), Not(envtest.HaveRequeued())))
		Expect(Step(ctx, op, Edit(w, func() { w.Spec.Value = "new" }))).To(And(RunTimes(2), Not(envtest.HaveRequeued())))
		Expect(Live(ctx, w).Status.Conditions).To(And(HaveLen(3), HaveEach(HaveField("Status", metav1.ConditionTrue))))
		Expect([]metav1.Condition{condition(ctx, "Ready")(), condition(ctx, "Synced")()}).
			To(HaveEach(HaveField("ObservedGeneration", int64(2))))
		sky.with(func() { Expect(sky.resources["r-1"].value).To(Equal("new")) })

		Expect(Step(ctx, op, Delete(w))).NotTo(envtest.HaveRequeued())
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
		Expect(sky.creates()).To(Equal(1))
	})

	It("creates anew what has vanished, once the lag has passed", func(ctx SpecContext) {
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		vanished := time.Now()
		sky.with(func() { clear(sky.resources) })
		Do(ctx, poke())
		expectOwns(ctx, "r-2")
		sky.with(func() { Expect(sky.calls[1].Sub(vanished)).To(BeNumerically(">=", lag)) })
	})

	It("does not count the time in which it could not look towards the lag", func(ctx SpecContext) {
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		var mended time.Time
		Step(ctx, op, func(ctx context.Context) error {
			sky.with(func() { clear(sky.resources) })
			Do(ctx, poke())
			Eventually(condition(ctx, "Ready")).Should(HaveField("Reason", "NotFound"))
			sky.with(func() { sky.observeErr = errCloud })
			Do(ctx, poke())
			Eventually(condition(ctx, "Synced")).Should(HaveField("Reason", "ObserveFailed"))
			time.Sleep(lag) // The outage.
			sky.with(func() { sky.observeErr, mended = nil, time.Now() })
			return poke()(ctx)
		})
		expectOwns(ctx, "r-2")
		sky.with(func() { Expect(sky.calls[1].Sub(mended)).To(BeNumerically(">=", lag)) })
	})

	It("adopts what a person names if the Finder says that the attempt did not make it", func(ctx SpecContext) {
		sky.resources["theirs"] = &resource{}
		crash(ctx, false)
		Do(ctx, Annotate(w, nameKey, "theirs"))
		Step(ctx, start(ctx, finder), Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(Equal([]string{"theirs"}))
	})

	It("adopts what a person names during Create", func(ctx SpecContext) {
		sky.resources["theirs"] = &resource{}
		sky.onCreate = func(ctx context.Context, _ int, create func() string) (string, error) {
			return create(), Annotate(Widget("w", testapi.Spec{}), nameKey, "theirs")(ctx)
		}
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		expectEvent(ctx, "Warning", "Orphaned", ContainSubstring(`"r-1"`))
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(ContainElement("theirs"))
	})

	It("warns if it starts again over the name of what it had created", func(ctx SpecContext) {
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		Step(ctx, op, Edit(w, func() { w.Annotations = map[string]string{createdKey: "r-1"} }))
		expectEvent(ctx, "Warning", "Orphaned", ContainSubstring(`"r-1"`))
	})

	It("puts back a name that was removed", func(ctx SpecContext) {
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		Step(ctx, op, Edit(w, func() { delete(w.Annotations, nameKey) }))
		expectOwns(ctx, "r-1")
	})

	DescribeTable("says that a named resource does not exist, and makes none", func(ctx SpecContext, creates int) {
		if creates > 0 {
			crash(ctx, true)
		} else {
			Do(ctx, Create(w))
		}
		Do(ctx, Annotate(w, nameKey, " theirs "))
		op := start(ctx, neither)
		began := time.Now()
		Eventually(func() time.Duration {
			Step(ctx, op, poke())
			return time.Since(began)
		}).Should(BeNumerically(">", 2*lag))
		Expect(condition(ctx, "Ready")()).To(And(HaveField("Reason", "NotFound"),
			HaveField("Message", ContainSubstring(`"theirs"`))))
		Expect(sky.creates()).To(Equal(creates))
	},
		Entry("one to adopt", 0),
		Entry("one mistyped as the way out", 1),
	)

	DescribeTable("on deletion", func(ctx SpecContext, adopt, policy string, left ...string) {
		sky.resources["theirs"] = &resource{}
		w.Annotations = map[string]string{policyKey: policy}
		if adopt == "at once" {
			w.Annotations[nameKey] = "theirs"
		}
		op := start(ctx, neither)
		if Step(ctx, op, Create(w)); adopt == "later" {
			Step(ctx, op, Annotate(w, nameKey, "theirs"))
		}
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(ConsistOf(left))
		if len(left) > 0 && (adopt != "" || policy != "") {
			expectEvent(ctx, "Normal", "ResourceLeft", ContainSubstring("%q", left[len(left)-1]))
		}
	},
		Entry("deletes what it created", "", "", "theirs"),
		Entry("leaves that if told to", "", " Orphan ", "theirs", "r-1"),
		Entry("leaves what it adopted", "at once", "", "theirs"),
		Entry("deletes that if told to", "at once", "Delete"),
		Entry("leaves what it was pointed at later", "later", "", "theirs", "r-1"),
	)

	It("reports a bad policy at once, and holds a deletion until it is corrected", func(ctx SpecContext) {
		w.Annotations = map[string]string{policyKey: "keep"}
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		Expect(condition(ctx, "Ready")()).To(HaveField("Reason", "Available"))
		Expect(condition(ctx, "Synced")()).To(HaveField("Reason", "InvalidDeletionPolicy"))
		expectEvent(ctx, "Warning", "InvalidDeletionPolicy", ContainSubstring(`"keep"`))
		Expect(Step(ctx, op, poke())).To(And(RunTimes(1), Not(envtest.HaveWritten()), Not(envtest.HaveFailed())))
		Step(ctx, op, Delete(w))
		Expect(condition(ctx, "Synced")()).To(HaveField("Reason", "InvalidDeletionPolicy"))
		Step(ctx, op, Annotate(w, policyKey, "orphan"))
		expectGone(ctx)
		Expect(sky.ids()).To(HaveLen(1))
	})

	It("does not let go of a resource that is too new to be seen", func(ctx SpecContext) {
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		sky.with(func() { sky.resources["r-1"].hidden = true })
		Step(ctx, op, Delete(w), func(ctx context.Context) error {
			Eventually(condition(ctx, "Ready")).Should(HaveField("Reason", "Deleting"))
			sky.with(func() { sky.resources["r-1"].hidden = false })
			return nil
		})
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
	})

	DescribeTable("does not let a copy take over", func(ctx SpecContext, finished bool, remaining ...string) {
		crash(ctx, true)
		if finished {
			Must(newGuard(finder).Create(ctx, w))
		}
		original := w
		w = Widget("copy", testapi.Spec{})
		w.Annotations = original.Annotations
		op := start(ctx, finder)
		Step(ctx, op, Create(w))
		Expect(Live(ctx, w).Annotations[nameKey]).To(Equal(map[bool]string{true: "r-1", false: "r-2"}[finished]))
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(Equal(remaining))
		Expect(Live(ctx, original).Annotations).To(HaveKeyWithValue(nameKey, "r-1"))
	},
		Entry("an attempt", false, "r-1"),
		Entry("a created resource", true, "r-1"),
	)

	It("refuses mistakes at set-up", func() {
		mgr := NewPlainOperator().Manager
		Expect(external.NewReconciler[*widget](mgr, w, wrongFind{sky})).Error().To(MatchError(ContainSubstring("no Finder")))
		Expect(external.NewGuard[*widget](mgr, w, pointerFind{sky})).Error().To(MatchError(ContainSubstring("pointer")))
		Expect(external.NewGuard[*widget](mgr, w, nil)).Error().To(MatchError(ContainSubstring("nil")))
		Expect(external.NewReconciler[*widget](mgr, w, nil)).Error().To(MatchError(ContainSubstring("nil")))
		Expect(external.NewGuard[*widget](mgr, w, sky, external.WithVisibilityLag(-1))).Error().To(HaveOccurred())
	})
})

var _ = It("an object keeps its resource through an audit with deletions", func(ctx SpecContext) {
	op := start(ctx, neither)
	Step(ctx, op, Create(w))
	Expect(op.AuditWith(ctx, envtest.AuditOptions{Deletions: true}, w)).To(envtest.MissNothing())
	expectOwns(ctx, "r-1")
})
