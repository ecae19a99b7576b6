// Package differential_test runs one reconciler under upstream's builder and under this one, through the same random
// edits and faults. It uses only the public API, so that it can be run against an earlier release.
package differential_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

var (
	seeds     = flag.Int("seeds", len(ways), "how many seeds to run")
	firstSeed = flag.Int("first-seed", 1, "the first of them")
)

const (
	rounds, stepsInRound = 3, 4
	// seedsAtOnce is above the number of cores, because a seed mostly waits for a relist.
	seedsAtOnce = 4
)

func TestBothBuildersReachTheSameState(t *testing.T) {
	log.SetLogger(logr.Discard())
	env, err := envtest.Start(t.Context(), envtest.Options{Scheme: testapi.Scheme(), CRDs: testapi.CRDs()})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(env.Stop()).To(Succeed()) })

	var upstreams, ours atomic.Int64
	var group errgroup.Group
	group.SetLimit(seedsAtOnce)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		group.Go(func() error {
			way := ways[seed%len(ways)]
			t.Run(fmt.Sprintf("seed %d, %s", seed, way.name), func(t *testing.T) {
				var expected, got []state
				var both sync.WaitGroup
				both.Go(func() { expected = play(t, env, seed, twinOf(way), &upstreams) })
				both.Go(func() { got = play(t, env, seed, way, &ours) })
				both.Wait()
				NewWithT(t).Expect(got).To(And(HaveLen(rounds), Equal(expected)))
			})
			return nil
		})
	}
	_ = group.Wait() // The subtests report their own failures.

	ratio := float64(ours.Load()) / float64(upstreams.Load())
	t.Logf("%d reconciles upstream and %d here, %.2f times as many", upstreams.Load(), ours.Load(), ratio)
	NewWithT(t).Expect(ratio).To(BeNumerically("<=", 1.05))
}

// play runs a seed's steps against one builder, and returns the state after each round.
func play(t *testing.T, env *envtest.Environment, seed int, way way, reconciles *atomic.Int64) (states []state) {
	t.Run(way.name, func(t *testing.T) {
		w := newWorld(t, env, rand.New(rand.NewPCG(uint64(seed), 0)), way, reconciles)
		for range rounds {
			for range stepsInRound {
				w.step()
			}
			states = append(states, w.heal())
		}
	})
	return states
}
