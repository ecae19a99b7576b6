package handlers_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("a Trigger", func() {
	const arn = "arn:aws:iam::1:role/shop/web"
	var one, both *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		one = Widget("one", testapi.Spec{SecretNames: []string{"i-0abc", ""}})
		both = Widget("both", testapi.Spec{SecretNames: []string{"i-0abc", arn}})
		Do(ctx, Create(one), Create(both))
	})
	triggered := func(op *envtest.Operator, others ...source.Source) *handlers.Trigger {
		trigger := Must(handlers.NewTrigger(op.Manager, &testapi.Widget{}, secretNames))
		b := ctrl.NewControllerManagedBy(op.Manager).Named("widget").WatchesRawSource(trigger)
		for _, other := range others {
			b = b.WatchesRawSource(other)
		}
		Expect(b.Complete(Idle)).To(Succeed())
		return trigger
	}

	It("queues the objects with the id, from any goroutine, until the manager stops", func(ctx SpecContext) {
		op := NewPlainOperator()
		trigger := triggered(op)
		Start(ctx, op)
		Eventually(op.Manager.Elected()).Should(BeClosed())
		notify := func(id string, want int) Act {
			return func(ctx context.Context) error {
				var group errgroup.Group
				for range 8 {
					group.Go(func() error {
						defer GinkgoRecover()
						Expect(trigger.Notify(ctx, id)).To(Equal(want))
						return nil
					})
				}
				return group.Wait()
			}
		}
		Expect(Step(ctx, op, notify(" i-0abc\n", 2))).To(WakeOnly("widget", one, both))
		Expect(Step(ctx, op, notify(arn, 1))).To(WakeOnly("widget", both))
		Expect(Step(ctx, op, notify("web", 0), notify("", 0))).To(envtest.BeQuiet())
		Expect(op.Stop()).To(Succeed())
		Expect(trigger.Notify(ctx, arn)).Error().To(MatchError(handlers.ErrNotLeader))
	})

	It("refuses at once on a replica that has warmed up and does not lead", func(ctx SpecContext) {
		lease := &coordinationv1.Lease{ObjectMeta: Meta("leader"), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: ptr.To("another"), LeaseDurationSeconds: ptr.To(int32(3600)), RenewTime: ptr.To(metav1.NowMicro()),
		}}
		Do(ctx, Create(lease))
		op, warm := NewPlainOperator(func(opts *manager.Options) {
			opts.LeaderElection, opts.LeaderElectionNamespace, opts.LeaderElectionID = true, Namespace, "leader"
			opts.RetryPeriod, opts.Controller.EnableWarmup = ptr.To(100*time.Millisecond), ptr.To(true)
		}), make(chan struct{})
		trigger := triggered(op, source.Func(func(context.Context, enqueue.Queue) error {
			close(warm)
			return nil
		}))
		started := make(chan error, 1)
		go func() { started <- op.Start(ctx) }()
		<-warm
		Expect(trigger.Notify(ctx, arn)).Error().To(MatchError(handlers.ErrNotLeader))
		Do(ctx, Delete(lease))
		Expect(<-started).To(Succeed())
		Eventually(func() (int, error) { return trigger.Notify(ctx, arn) }).Should(Equal(1))
	})

	DescribeTable("on a replica that does not lead", func(ctx SpecContext, queues bool, elected ...bool) {
		Do(ctx, Create(&coordinationv1.Lease{ObjectMeta: Meta("leader"), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: ptr.To("another"), LeaseDurationSeconds: ptr.To(int32(3600)), RenewTime: ptr.To(metav1.NowMicro()),
		}}))
		op, ran := NewOperator(func(opts *manager.Options) {
			opts.LeaderElection, opts.LeaderElectionNamespace, opts.LeaderElectionID = true, Namespace, "leader"
		}), make(chan string, 10)
		trigger := Must(handlers.NewTrigger(op.Manager, &testapi.Widget{}, secretNames))
		for i, needed := range elected {
			Expect(builder.ControllerManagedBy(op.Manager).Named(fmt.Sprint("widget", i)).WatchesRawSource(trigger).
				WithOptions(controller.Options{NeedLeaderElection: &needed}).
				Complete(reconcile.Func(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
					ran <- request.Name
					return reconcile.Result{}, nil
				}))).To(Succeed())
		}
		go func() { _ = op.Start(ctx) }() // With a controller that waits to lead, it never settles.
		if queues {
			Expect(trigger.Notify(ctx, arn)).To(Equal(1))
			Eventually(ran).Should(Receive(Equal("both")))
		} else {
			Expect(op.Manager.GetCache().WaitForCacheSync(ctx)).To(BeTrue())
			Expect(trigger.Notify(ctx, arn)).Error().To(MatchError(handlers.ErrNotLeader))
		}
		Expect(op.Manager.Elected()).NotTo(BeClosed())
	},
		Entry("queues for a controller that needs no election", true, false),
		Entry("refuses if another of its controllers needs one", false, false, true),
	)

	It("says so if no controller has it", func(ctx SpecContext) {
		op := NewPlainOperator()
		trigger := Must(handlers.NewTrigger(op.Manager, &testapi.Widget{}, secretNames))
		Start(ctx, op)
		Eventually(op.Manager.Elected()).Should(BeClosed())
		ended, cancel := context.WithCancel(ctx)
		cancel()
		Expect(trigger.Notify(ended, arn)).Error().To(MatchError(ContainSubstring("WatchesRawSource")))
	})
})
