package simulation

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

var (
	// The defaults suit the race detector. The Makefile runs the full lengths without it.
	mainLength = flag.Int("main-faults", 2, "the length up to which every sequence of the main faults is tried")
	allLength  = flag.Int("all-faults", 1, "the length up to which every sequence of all faults is tried")
	seeds      = flag.Int("seeds", 50, "how many longer sequences are tried for each set-up")
)

func setUps() (all []setUp) {
	prefixed := func(attempt string) string { return "r-" + attempt }
	same := func(attempt string) string { return attempt }
	fixed := func(string) string { return "the-object's-name" }
	for _, s := range []setUp{
		{name: "neither", idOf: prefixed},
		{name: "Finder", finder: true, idOf: same},
		{name: "idempotency key", deterministic: true, idOf: same},
		{name: "fixed name", deterministic: true, idOf: fixed},
		{name: "Finder and idempotency key", finder: true, deterministic: true, idOf: prefixed},
		{name: "Finder and fixed name", finder: true, deterministic: true, idOf: fixed},
	} {
		guard := s
		guard.name, guard.guardOnly, s.name = "Guard/"+s.name, true, "reconciler/"+s.name
		all = append(all, s, guard)
		if bare := guard; !s.finder || !s.deterministic {
			bare.name, bare.bare = strings.Replace(guard.name, "Guard", "Guard without conditions", 1), true
			all = append(all, bare)
		}
	}
	return all
}

func forEachSetUp(t *testing.T, test func(*testing.T, setUp)) {
	for _, s := range setUps() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { test(t, s) })
		})
	}
}

// violations reports the shortest sequence for each broken promise.
type violations map[string]bool

func (v violations) check(t *testing.T, w *world) {
	if w.violation != "" && !v[w.violation] {
		v[w.violation] = true
		t.Errorf("%s, after %v", w.violation, w.history)
	}
}

// step puts a fault on a run's nth call.
type step struct {
	n     int
	fault *fault
}

func TestEverySequenceOfTheMainFaults(t *testing.T) { search(t, mainFaults, *mainLength) }

func TestEverySequenceOfAllFaults(t *testing.T) { search(t, allFaults, *allLength) }

// search is breadth first, so a state is first reached with the fewest faults, and with the most to spare.
func search(t *testing.T, m menu, length int) {
	forEachSetUp(t, func(t *testing.T, s setUp) {
		queue, reachedBy, found := [][]step{nil}, map[uint64]int{}, violations{}
		for run := 0; run < len(queue); run++ {
			script, done, n := queue[run], 0, 0
			found.check(t, play(s, func(r *replica, c call) (*fault, bool) {
				if n++; done < len(script) {
					if script[done].n != n {
						return nil, true
					}
					done++
					return script[done-1].fault, true
				}
				state := r.world.state()
				if first, reached := reachedBy[state]; reached {
					if first == run {
						r.world.violation = "it never settles"
					}
					return nil, false
				}
				if reachedBy[state] = run; len(script) < length {
					for _, f := range r.faultsOf(m, c) {
						queue = append(queue, append(slices.Clip(script), step{n, f}))
					}
				}
				return nil, true
			}))
			if done < len(script) && len(found) == 0 {
				t.Fatal("a run did not repeat the calls of the run that it branched from")
			}
		}
		t.Logf("%d runs, %d states", len(queue), len(reachedBy))
	})
}

func TestLongerSequences(t *testing.T) {
	forEachSetUp(t, func(t *testing.T, s setUp) {
		found := violations{}
		for seed := range uint64(*seeds) {
			random := rand.New(rand.NewPCG(seed, 0))
			left := 5 + random.IntN(16)
			found.check(t, play(s, func(r *replica, c call) (*fault, bool) {
				if left == 0 || random.IntN(3) > 0 {
					return nil, true
				}
				left--
				faults := r.faultsOf(allFaults, c)
				if len(faults) == 0 {
					return nil, true
				}
				return faults[random.IntN(len(faults))], true
			}))
		}
	})
}
