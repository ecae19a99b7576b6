package external_test

import (
	"context"
	"maps"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("an object that loses its annotations", func() {
	ready := func(ctx context.Context) *envtest.Operator {
		GinkgoHelper()
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		return op
	}
	expectDeletesAll := func(ctx context.Context, op *envtest.Operator) {
		GinkgoHelper()
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
		Expect(sky.creates()).To(Equal(1))
	}

	It("gets them back after each replacement", func(ctx SpecContext) {
		op := ready(ctx)
		for range 2 {
			Step(ctx, op, replace())
			expectOwns(ctx, "r-1")
		}
		Expect(reports("RecordRemoved")).To(BeEmpty())
		expectDeletesAll(ctx, op)
	})

	It("gets them back once otherwise, and then works from the status", func(ctx SpecContext) {
		op := ready(ctx)
		Step(ctx, op, wipe())
		expectOwns(ctx, "r-1")
		Step(ctx, op, wipe())
		Expect(op.Stop()).To(Succeed())
		op = start(ctx, neither)
		Expect(Live(ctx, w).Annotations).To(BeEmpty())
		Expect(Step(ctx, op, poke())).To(And(RunTimes(1), Not(envtest.HaveWritten())))
		Expect(reports("RecordRemoved")).To(HaveLen(1))
		expectDeletesAll(ctx, op)
	})

	DescribeTable("during Create records the outcome", func(ctx SpecContext, m mode, err error) {
		sky.onCreate = func(ctx context.Context, n int, create func() string) (string, error) {
			id, other := create(), same()
			Do(ctx, Edit(other, func() { other.Annotations, other.Finalizers = nil, nil }))
			if n == 1 && err != nil {
				return "", err
			}
			return id, nil
		}
		Step(ctx, start(ctx, m), Create(w))
		expectOwns(ctx, "r-1")
	},
		Entry("if that succeeds", neither, nil),
		Entry("if a Finder must find it", finder, errCloud),
		Entry("if it must be repeated", deterministic, errCloud),
	)

	It("still owns a resource that the new manifest names", func(ctx SpecContext) {
		op := ready(ctx)
		Step(ctx, op, Edit(w, func() { w.Annotations, w.Finalizers = map[string]string{nameKey: "r-1"}, nil }))
		expectDeletesAll(ctx, op)
	})

	It("does not go back to the resource of an old export", func(ctx SpecContext) {
		op := ready(ctx)
		export := maps.Clone(Live(ctx, w).Annotations)
		sky.with(func() { clear(sky.resources) })
		Do(ctx, poke())
		expectOwns(ctx, "r-2")
		Step(ctx, op, Edit(w, func() { w.Annotations = export }))
		expectOwns(ctx, "r-2")
	})

	It("keeps an adopted resource, but forgets it if only its name is removed", func(ctx SpecContext) {
		sky.resources["theirs"], w.Annotations = &resource{}, map[string]string{nameKey: "theirs"}
		op := ready(ctx)
		Step(ctx, op, wipe())
		Expect(Live(ctx, w).Annotations).To(HaveKeyWithValue(nameKey, "theirs"))
		Expect(sky.creates()).To(BeZero())
		Step(ctx, op, removeAnnotation(nameKey))
		Step(ctx, op, Delete(w))
		Expect(sky.creates()).To(Equal(1))
		Expect(sky.ids()).To(Equal([]string{"theirs"}))
	})

	It("keeps the policy orphan, unless only that is removed", func(ctx SpecContext) {
		w.Annotations = map[string]string{policyKey: "orphan"}
		op := ready(ctx)
		Step(ctx, op, replace())
		Expect(Live(ctx, w).Annotations).To(HaveKeyWithValue(policyKey, "orphan"))
		Step(ctx, op, removeAnnotation(policyKey))
		Step(ctx, op, replace())
		expectDeletesAll(ctx, op)
	})

	DescribeTable("does not take that for a person's request to try again", func(ctx SpecContext, loss func() Act) {
		crash(ctx, false)
		op := start(ctx, neither)
		Step(ctx, op, loss())
		Expect(sky.creates()).To(Equal(1))
		Step(ctx, op, removeAnnotation(attemptKey))
		expectOwns(ctx, "r-2")
	}, Entry("with the finalizer", replace), Entry("without it", wipe))

	It("names its resource if it is deleted before the finalizer is back", func(ctx SpecContext) {
		op := ready(ctx)
		Step(ctx, op, Annotate(w, "quietwatch.dev/paused", "true"))
		Step(ctx, op, Edit(w, func() { w.Finalizers = nil }), Delete(w))
		Expect(reports("Orphaned")).To(ConsistOf(ContainSubstring("r-1")))
	})

	It("deletes its resource while another finalizer holds it", func(ctx SpecContext) {
		Expect(ready(ctx).Stop()).To(Succeed())
		Do(ctx, Edit(w, func() { w.Annotations, w.Finalizers = nil, []string{"example.com/other"} }), Delete(w))
		start(ctx, neither)
		Expect(sky.ids()).To(BeEmpty())
	})

	It("is adopted from its status by a restore", func(ctx SpecContext) {
		Expect(ready(ctx).Stop()).To(Succeed())
		status := Live(ctx, w).Status
		w = Widget("restored", testapi.Spec{})
		Do(ctx, Create(w), EditStatus(w, func() { w.Status = status }))
		op := start(ctx, neither)
		Expect(Live(ctx, w).Annotations).To(HaveKeyWithValue(nameKey, "r-1"))
		Step(ctx, op, Delete(w))
		Expect(sky.ids()).To(Equal([]string{"r-1"}))
	})

	It("to a cache transform is not fought for, and hears a person", func(ctx SpecContext) {
		crash(ctx, true)
		op := NewOperator(func(opts *manager.Options) {
			opts.Cache.DefaultTransform = func(in any) (any, error) {
				in.(client.Object).SetAnnotations(nil)
				return in, nil
			}
		})
		Expect(builder.ControllerManagedBy(op.Manager).For(&widget{}).
			Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Annotate(w, nameKey, "r-1"))
		expectOwns(ctx, "r-1")
		Expect(Step(ctx, op, poke())).To(And(RunTimes(1), Not(envtest.HaveWritten())))
		Expect(reports("RecordRemoved")).To(BeEmpty())
		expectDeletesAll(ctx, op)
	})

	Describe("to a parent", func() {
		// startWithParent adds a controller that makes the change after each event.
		startWithParent := func(ctx context.Context, change func(*widget)) *envtest.Operator {
			GinkgoHelper()
			op := NewOperator()
			Expect(builder.ControllerManagedBy(op.Manager).Named("parent").For(&widget{}, builder.Loud()).
				Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
					return reconcile.Result{}, client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
						child := same()
						if err := Env.Client.Get(ctx, KeyOf(child), child); err != nil {
							return err
						}
						change(child)
						return Env.Client.Update(ctx, child)
					}))
				}))).To(Succeed())
			Expect(builder.ControllerManagedBy(op.Manager).For(&widget{}).
				Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
			Start(ctx, op)
			return op
		}
		eventuallyReady := func(ctx context.Context, op *envtest.Operator) {
			GinkgoHelper()
			Eventually(condition(ctx, "Ready")).Should(HaveField("Reason", "Available"))
			Step(ctx, op) // It would not return if the two kept writing.
		}

		It("comes to rest with one resource", func(ctx SpecContext) {
			op := startWithParent(ctx, func(child *widget) { child.Annotations = nil })
			Do(ctx, Create(w))
			eventuallyReady(ctx, op)
			Expect(reports("RecordRemoved")).To(HaveLen(1))
			expectDeletesAll(ctx, op)
		})

		It("comes to rest with the resource that the parent names", func(ctx SpecContext) {
			sky.resources["theirs"], w.Annotations = &resource{}, map[string]string{nameKey: "theirs"}
			op := startWithParent(ctx, func(child *widget) { child.Annotations = map[string]string{nameKey: "theirs"} })
			Do(ctx, Create(w))
			eventuallyReady(ctx, op)
			Expect(sky.creates()).To(BeZero())
		})

		It("slows down if the parent removes the finalizer too", func(ctx SpecContext) {
			Expect(ready(ctx).Stop()).To(Succeed())
			op := startWithParent(ctx, func(child *widget) { child.Annotations, child.Finalizers = nil, nil })
			Eventually(func() []string { return reports("FinalizerRemoved") }).ShouldNot(BeEmpty())
			Expect(Step(ctx, op, Resize(w))).To(envtest.HaveRequeued())
			Expect(reports("FinalizerRemoved")).To(HaveLen(1))
			Expect(reports("RecordRemoved")).To(BeEmpty())
			Expect(sky.creates()).To(Equal(1))
		})
	})

	It("hears a person whose edit is removed before the operator has acted", func(ctx SpecContext) {
		crash(ctx, true)
		guard := newGuard(neither)
		Do(ctx, Annotate(w, nameKey, "r-1"))
		cached := w.DeepCopy()
		Do(ctx, wipe())
		_, _ = guard.Create(ctx, cached)
		Expect(guard.Create(ctx, Live(ctx, w))).To(Equal("r-1"))
	})

	It("says how to try again once the attempt's annotation stays away", func(ctx SpecContext) {
		crash(ctx, false)
		attempt, op := w.Annotations[attemptKey], start(ctx, neither)
		Step(ctx, op, wipe())
		Step(ctx, op, wipe())
		Expect(condition(ctx, "Synced")().Message).To(ContainSubstring("set the annotation %s to %s", markerKey, attempt))
		Step(ctx, op, Annotate(w, markerKey, attempt))
		Expect(condition(ctx, "Ready")().Reason).To(Equal("Available"))
		Expect(sky.ids()).To(Equal([]string{"r-2"}))
	})
})
