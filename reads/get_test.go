package reads_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/reads"
)

var _ = Describe("a tracked Get", func() {
	It("wakes when the object arrives, changes or goes, and for no other", func(ctx SpecContext) {
		Do(ctx, Create(Widget("other", testapi.Spec{SecretName: "t"})))
		op, secret := startTracking(ctx, NewOperator(), getSecret), Secret("s")
		for _, act := range []Act{Create(secret), Rotate(secret)} {
			Expect(Step(ctx, op, act)).To(And(WakeOnly("widget", w), RunTimes(1)))
		}
		Expect(Step(ctx, op, Edit(secret, func() { secret.ManagedFields[0].Manager = "a" }))).To(RunTimes(1))
		Expect(Step(ctx, op, Create(Secret("unread")), Beat(w))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Delete(secret))).To(WakeOnly("widget", w))
	})

	It("does not wake for the objects that were there before the first read", func(ctx SpecContext) {
		Do(ctx, Create(Secret("s")), Delete(w))
		op := startTracking(ctx, NewOperator(), getSecret)
		Expect(Step(ctx, op, Create(Widget("new", testapi.Spec{SecretName: "s"})))).To(RunTimes(1))
	})

	DescribeTable("hears a change between the read and the end of the reconcile", func(ctx SpecContext, first bool) {
		secret := Secret("s")
		Do(ctx, Create(secret))
		var armed atomic.Bool
		var last atomic.Value
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			read := Secret("s")
			if first && !armed.Load() && last.Load() == nil {
				return nil
			}
			err := c.Get(ctx, KeyOf(read), read)
			last.Store(string(read.Data["key"]))
			if armed.Swap(false) {
				defer GinkgoRecover()
				Do(ctx, Rotate(secret))
				Eventually(func() ([]byte, error) { // The event is past the cache before this run ends.
					err := c.Get(reads.Untracked(ctx), KeyOf(read), read)
					return read.Data["key"], err
				}).ShouldNot(BeEmpty())
			}
			return err
		})
		armed.Store(true)
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(2))
		Expect(last.Load()).To(Equal("x"))
	},
		Entry("in a later read", false),
		Entry("in the first read of a kind", true),
	)

	It("forgets what is no longer read, but not after a failure", func(ctx SpecContext) {
		s, t := Secret("s"), Secret("t")
		Do(ctx, Create(s), Create(t))
		op := NewOperator()
		startTracking(ctx, op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			if w.Spec.Value == "fail" {
				return reconcile.TerminalError(errors.Join(errors.New("failed"), getSecret(ctx, c, w)))
			}
			return getSecret(ctx, c, w)
		})
		Step(ctx, op, Edit(w, func() { w.Spec = testapi.Spec{SecretName: "t", Value: "fail"} }))
		for _, secret := range []Act{Rotate(s), Rotate(t), Rotate(s)} {
			Expect(Step(ctx, op, secret)).To(RunTimes(1))
		}
		Step(ctx, op, Edit(w, func() { w.Spec.Value = "" }))
		Expect(Step(ctx, op, Rotate(s))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Rotate(t))).To(RunTimes(1))
		Step(ctx, op, Delete(w))
		Expect(Step(ctx, op, Rotate(t))).To(envtest.BeQuiet())
	})

	It("records reads from several goroutines, and none that is Untracked", func(ctx SpecContext) {
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			var group errgroup.Group
			for i := range 8 {
				group.Go(func() error { return c.Get(ctx, named(fmt.Sprint("s", i)), Secret("")) })
				group.Go(func() error { return c.Get(reads.Untracked(ctx), named("untracked"), Secret("")) })
			}
			return group.Wait()
		})
		for i := range 8 {
			Expect(Step(ctx, op, Create(Secret(fmt.Sprint("s", i))))).To(RunTimes(1))
		}
		Expect(Step(ctx, op, Create(Secret("untracked")))).To(envtest.BeQuiet())
	})

	It("records a read that outlives its reconcile", func(ctx SpecContext) {
		late := make(chan func() error, 1)
		var once sync.Once
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			once.Do(func() { late <- func() error { return getSecret(ctx, c, w) } })
			return nil
		})
		Expect(client.IgnoreNotFound((<-late)())).To(Succeed())
		Expect(Step(ctx, op, Create(Secret("s")))).To(WakeOnly("widget", w))
	})

	It("ignores the namespace in the key of a cluster-scoped object, as the client does", func(ctx SpecContext) {
		cluster := Cluster("c", testapi.Spec{})
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Get(ctx, named(Namespace+"-c"), &testapi.Cluster{})
		})
		Expect(Step(ctx, op, Create(cluster))).To(WakeOnly("widget", w))
	})

	It("tracks another object of the For kind", func(ctx SpecContext) {
		other := Widget("other", testapi.Spec{})
		Do(ctx, Create(other))
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Get(ctx, named("other"), &testapi.Widget{})
		})
		Expect(Step(ctx, op, Beat(other))).To(WakeOnly("widget", w))
	})

	DescribeTable("of a child that the reconcile then writes", func(ctx SpecContext, runs int, o ...builder.OwnsOption) {
		op, child := NewOperator(), ConfigMap("child")
		Expect(builder.ControllerManagedBy(op.Manager).For(w).Owns(child, o...).WatchesReads().Complete(
			reconciler(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				child := ConfigMap("child") // With no owner, so that only the read can wake.
				_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
					child.Data = map[string]string{"size": fmt.Sprint(w.Spec.Size)}
					return nil
				})
				return err
			}))).To(Succeed())
		Start(ctx, op)
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(runs))
		Expect(Step(ctx, op, Edit(child, func() { child.Data = nil }))).To(envtest.HaveWritten())
	},
		Entry("hears the echo", 2),
		Entry("drops it under IgnoreOwnWrites", 1, builder.IgnoreOwnWrites()),
	)

	It("is refused at Build without Instrument", func() {
		err := builder.ControllerManagedBy(NewPlainOperator().Manager).For(w).WatchesReads().Complete(Idle)
		Expect(err).To(MatchError(And(ContainSubstring("WatchesReads"), ContainSubstring("builder.Instrument"))))
	})
})
