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
	"time"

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
	// stallsEvery is how many seeds there are for each one that begins with a stall of a minute.
	stallsEvery = 25
)

// tally counts for one builder. A surplus child is one that was created although there were enough.
type tally struct{ reconciles, surplus atomic.Int64 }

func TestBothBuildersReachTheSameState(t *testing.T) {
	log.SetLogger(logr.Discard())
	env, err := envtest.Start(t.Context(), envtest.Options{Scheme: testapi.Scheme(), CRDs: testapi.CRDs()})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(env.Stop()).To(Succeed()) })

	installWebhook(t, env)

	var upstreams, ours tally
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

	theirs, mine := upstreams.reconciles.Load(), ours.reconciles.Load()
	ratio := float64(mine) / float64(theirs)
	t.Logf("%d reconciles upstream and %d here, %.2f times as many", theirs, mine, ratio)
	t.Logf("%d surplus children upstream and %d here, where only a way without Instrument may have any",
		upstreams.surplus.Load(), ours.surplus.Load())
	NewWithT(t).Expect(ratio).To(BeNumerically("<=", 1.05))
}

// play runs a seed's steps against one builder, and returns the state after each round.
func play(t *testing.T, env *envtest.Environment, seed int, way way, total *tally) (states []state) {
	t.Run(way.name, func(t *testing.T) {
		w := newWorld(t, env, rand.New(rand.NewPCG(uint64(seed), 0)), way, total)
		if seed%stallsEvery == 0 {
			w.stall("w0", "stalled", time.Minute)
		}
		for range rounds {
			for range stepsInRound {
				w.step()
			}
			states = append(states, w.heal())
		}
	})
	return states
}
