package reads_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/reads"
)

var _ = Describe("Select", func() {
	var g *testapi.Gadget
	BeforeEach(func() {
		g = &testapi.Gadget{ObjectMeta: Meta("g"), Spec: testapi.Spec{Flags: map[string]string{"a": "1"}}}
	})
	flags := func(g *testapi.Gadget) map[string]string { return g.Spec.Flags }
	set := func(value string) Act { return Edit(g, func() { g.Spec.Flags["a"] = value }) }
	resize := func() Act { return Edit(g, func() { g.Spec.Size++ }) }

	It("wakes on its value alone, whatever the caller does with that", func(ctx SpecContext) {
		kind := &testapi.Gadget{}
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			value, err := reads.Select(ctx, c, named("g"), kind, flags)
			if err == nil {
				value["a"] = "2"
			}
			return err
		})
		Expect(Step(ctx, op, Create(g))).To(RunTimes(1))
		Expect(Step(ctx, op, resize(), Relabel(g, "a", "b"))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, set("2"))).To(RunTimes(1))
		Expect(Step(ctx, op, Delete(g))).To(RunTimes(1))
		Expect(kind).To(Equal(&testapi.Gadget{}))
	})

	It("does not wake again for another field that changes during the run that it caused", func(ctx SpecContext) {
		Do(ctx, Create(g))
		var armed atomic.Bool
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			_, err := reads.Select(ctx, c, named("g"), &testapi.Gadget{}, flags)
			if own := (&testapi.Gadget{ObjectMeta: Meta("g")}); armed.Swap(false) {
				defer GinkgoRecover()
				heard := make(chan struct{})
				hear := sync.OnceFunc(func() { close(heard) })
				_, _ = reads.Select(ctx, c, named("g"), own, func(g *testapi.Gadget) bool {
					if g.Spec.Size > 0 {
						hear()
					}
					return true
				})
				Do(ctx, Edit(own, func() { own.Spec.Size++ }))
				<-heard
			}
			return err
		})
		armed.Store(true)
		Expect(Step(ctx, op, set("2"))).To(RunTimes(1))
	})

	It("wakes if pick panics in the event handler", func(ctx SpecContext) {
		Do(ctx, Create(g))
		var armed atomic.Bool
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			_, err := reads.Select(ctx, c, named("g"), &testapi.Gadget{}, func(*testapi.Gadget) int {
				if armed.Swap(false) {
					panic("pick")
				}
				return 0
			})
			return err
		})
		armed.Store(true)
		Expect(Step(ctx, op, resize())).To(RunTimes(1))
		Expect(Log.Lines("panicked")).To(HaveLen(1))
		Expect(Step(ctx, op, resize())).To(envtest.BeQuiet())
	})

	It("reaches into the request's own object, and hears it change back after an ignored echo", func(ctx SpecContext) {
		op := NewOperator()
		Expect(builder.ControllerManagedBy(op.Manager).For(w, noStatus, builder.IgnoreOwnWrites()).WatchesReads().Complete(
			reconciler(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				phase, err := reads.Select(ctx, c, KeyOf(w), w, func(w *testapi.Widget) string { return w.Status.Phase })
				if err != nil || phase == "Up" {
					return err
				}
				w.Status.Phase, w.Status.Value = "Up", "set"
				return c.Status().Update(ctx, w)
			}))).To(Succeed())
		Start(ctx, op)
		Expect(Step(ctx, op, EditStatus(w, func() { w.Status.Phase = "" }))).To(And(RunTimes(1), envtest.HaveWritten()))
		Step(ctx, op, Resize(w))
		Expect(Step(ctx, op, Beat(w))).To(envtest.BeQuiet())
	})

	It("stays bounded, and still hears, while a request keeps failing", func(ctx SpecContext) {
		Do(ctx, Create(g))
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			for range 40 {
				_, _ = reads.Select(ctx, c, named("g"), &testapi.Gadget{}, flags)
			}
			return reconcile.TerminalError(errors.New("failed"))
		})
		Expect(Step(ctx, op, resize())).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(1))
		Expect(Step(ctx, op, resize())).To(RunTimes(1))
	})

	It("is a plain read elsewhere", func(ctx SpecContext) {
		Do(ctx, Create(g))
		Expect(reads.Select(ctx, Env.Client, KeyOf(g), &testapi.Gadget{}, flags)).To(HaveKeyWithValue("a", "1"))
		Expect(reads.Select(ctx, Env.Client, KeyOf(g), nil, flags)).Error().To(MatchError(ContainSubstring("nil")))
	})
})
