package faults_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("every object ends right", func() {
	var world *world
	BeforeEach(func(ctx SpecContext) { world = newWorld(ctx) })

	It("after a restart of the API server", func(ctx SpecContext) {
		op := world.run(NewOperator())
		Start(ctx, op)
		stop := world.churn(ctx)
		world.await(50)
		Expect(apiServer.Stop()).To(Succeed())
		Expect(apiServer.Start()).To(Succeed())
		world.await(50)
		stop()
		world.expectRight(ctx, op)
	})

	It("after watches are cut, and relists merge their events", func(ctx SpecContext) {
		op := world.run(NewOperator())
		Start(ctx, op)
		for range 2 {
			stop := world.churn(ctx)
			world.await(20)
			release := Proxy.HoldWatches()
			world.await(60)
			stop() // No later event may mend what the relist loses.
			Proxy.ExpireWatches()
			release()
			world.expectRight(ctx, op)
		}
	})

	DescribeTable("after leadership passes to another replica", func(ctx SpecContext, warmUp bool) {
		replica := func() *envtest.Operator {
			return world.run(NewOperator(func(opts *manager.Options) {
				opts.LeaderElection, opts.LeaderElectionNamespace, opts.LeaderElectionID = true, Namespace, "leader"
				opts.LeaderElectionReleaseOnCancel, opts.RetryPeriod = true, ptr.To(200*time.Millisecond)
				opts.Controller.EnableWarmup = &warmUp
			}))
		}
		first, second, led := replica(), replica(), make(chan error, 1)
		Start(ctx, first)
		go func() { led <- second.Start(ctx) }()
		stop := world.churn(ctx)
		world.await(100)
		Expect(second.Manager.Elected()).NotTo(BeClosed())
		Expect(first.Stop()).To(Succeed())
		Eventually(second.Manager.Elected()).Should(BeClosed())
		world.await(50)
		stop()
		Eventually(led).Should(Receive(BeNil()))
		world.expectRight(ctx, second)
	},
		Entry("with warm-up", true),
		Entry("without", false),
	)

	It("when two replicas split them by a label", func(ctx SpecContext) {
		var shards []*envtest.Operator
		for _, shard := range []string{"0", "1"} {
			op := world.run(NewOperator(func(opts *manager.Options) {
				mine := labels.SelectorFromSet(labels.Set{"shard": shard})
				opts.Cache.ByObject = map[client.Object]cache.ByObject{&testapi.Widget{}: {Label: mine}}
			}))
			Start(ctx, op)
			shards = append(shards, op)
		}
		Expect(Step(ctx, shards[0], Resize(widget(0)), Resize(widget(1)))).To(WakeOnly("declared", widget(0)))
		stop := world.churn(ctx)
		world.await(200)
		stop()
		world.expectRight(ctx, shards...)
	})
})
