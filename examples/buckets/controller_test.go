package main

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
)

var _ = Describe("The bucket controller", func() {
	var logs, photos *v1.Bucket

	BeforeEach(func(ctx SpecContext) {
		start(ctx, "finder", cloud.Faults{})
		logs, photos = newBucket(ctx, "logs"), newBucket(ctx, "photos")
	})

	// drift changes a bucket in the cloud. During cannot wait for another program's event, so this waits for the repair.
	drift := func(ctx SpecContext, bucket *v1.Bucket) (envtest.Activity, error) {
		return op.During(ctx, func() error {
			Expect(api.SetVersioning(ctx, bucket.ID(), false)).To(Succeed())
			Eventually(ctx, api.Get).WithArguments(bucket.ID()).WithTimeout(time.Minute).
				Should(HaveField("Versioning", true))
			return nil
		})
	}

	It("creates, updates and deletes a bucket", func(ctx SpecContext) {
		Expect(synced(ctx, logs)).To(Equal("Synced"))
		Expect(api.Get(ctx, logs.ID())).To(HaveField("Versioning", true))

		Expect(op.Edit(ctx, logs, func() { logs.Spec.Versioning = false })).Error().To(Succeed())
		Expect(api.Get(ctx, logs.ID())).To(HaveField("Versioning", false))

		Expect(op.Delete(ctx, logs)).Error().To(Succeed())
		Expect(api.Get(ctx, logs.ID())).Error().To(MatchError(cloud.ErrNotFound))
		Expect(api.Get(ctx, photos.ID())).To(HaveField("Versioning", true))
	})

	It("wakes only the bucket that a change event names", func(ctx SpecContext) {
		// Events come in order, so those of the two creations are past after this.
		Expect(drift(ctx, logs)).Error().To(Succeed())

		Expect(drift(ctx, logs)).To(And(envtest.HaveReconciled("bucket", client.ObjectKeyFromObject(logs)),
			Not(envtest.HaveReconciled("bucket", client.ObjectKeyFromObject(photos)))))
	})

	It("sleeps through a label", func(ctx SpecContext) {
		Expect(drift(ctx, logs)).Error().To(Succeed()) // as above

		Expect(op.Edit(ctx, photos, func() { photos.Labels = map[string]string{"team": "web"} })).
			NotTo(envtest.HaveReconciled("bucket", client.ObjectKeyFromObject(photos)))
	})

	It("misses nothing in an audit", func(ctx SpecContext) {
		Expect(op.Audit(ctx, logs)).To(envtest.MissNothing())
	})
})

var _ = DescribeTable("After a lost reply, there is one bucket",
	func(ctx SpecContext, mode, reason string, orders int) {
		start(ctx, mode, cloud.Faults{Loss: 0.5, Seed: 5}) // carries out the first order, and replies to the second
		bucket := newBucket(ctx, "logs")

		Eventually(func() string { return synced(ctx, bucket) }).Should(Equal(reason))
		Expect(api.Ledger(ctx)).To(And(HaveField("Buckets", HaveLen(1)), HaveField("Orders", HaveLen(orders))))
	},
	Entry("which a Finder finds", "finder", "Synced", 1),
	Entry("which the same key names again", "deterministic", "Synced", 2),
	Entry("which waits for a person otherwise", "neither", "OutcomeUnknown", 1),
)
