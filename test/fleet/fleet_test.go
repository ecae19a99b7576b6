package main

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/predicates"
	v1 "github.com/quietwatch/quietwatch/test/fleet/api/v1"
)

func TestFleet(t *testing.T) {
	RegisterFailHandler(Fail)
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter)))
	RunSpecs(t, "Fleet demo")
}

// deaf watches heartbeats and not flags. Its work is done in the end, but late, and the demo must say so.
var deaf = way{
	name: "deaf",
	setUp: func(mgr ctrl.Manager, flag string) error {
		return builder.ControllerManagedBy(mgr).
			Named(flag).
			For(&v1.Fleet{}, builder.When(predicates.PathChanged("status.heartbeat"))).
			Complete(&applier{client: mgr.GetClient(), flag: flag})
	},
}

var _ = Describe("The demo", func() {
	It("counts the work of each way, and the flags that it missed", func(ctx SpecContext) {
		load := workload{controllers: 3, flips: 6, heartbeatsPerFlip: 2}
		tallies, err := compare(ctx, load, append(slices.Clone(ways), deaf), func(string) {})
		Expect(err).NotTo(HaveOccurred())

		byWay := map[string]tally{}
		for _, t := range tallies {
			byWay[t.way] = t
		}
		for _, way := range ways {
			Expect(byWay[way.name].writes).To(Equal(6), way.name)
			Expect(byWay[way.name].unapplied).To(BeZero(), way.name)
		}
		Expect(byWay["deaf"].unapplied).To(Equal(6))

		Expect(byWay["quietwatch"].reconciles).To(Equal(6))
		Expect(byWay["quietwatch, tracked reads"].reconciles).To(Equal(6))
		Expect(byWay["upstream + GenerationChangedPredicate"].reconciles).To(Equal(3 * 6))
		// A flip is four events, but the queue may merge the flip with the status write that it causes.
		Expect(byWay["upstream builder"].reconciles).To(And(BeNumerically(">", 3*6*3), BeNumerically("<=", 3*6*4)))
	})

	It("prints each figure, with bars to scale", func() {
		rows := strings.Split(table([]tally{
			{way: "loud", reconciles: 6000, writes: 7},
			{way: "half", reconciles: 3000, writes: 8},
			{way: "quiet", reconciles: 1, writes: 9, unapplied: 2},
			{way: "idle"},
		}), "\n")
		Expect(strings.Fields(rows[1])).To(Equal([]string{"loud", "6000", strings.Repeat("█", barWidth), "7", "0"}))
		Expect(strings.Fields(rows[2])).To(Equal([]string{"half", "3000", strings.Repeat("█", barWidth/2), "8", "0"}))
		Expect(strings.Fields(rows[3])).To(Equal([]string{"quiet", "1", "▏", "9", "2"}))
		Expect(strings.Fields(rows[4])).To(Equal([]string{"idle", "0", "0", "0"}))
	})
})
