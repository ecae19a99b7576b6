package main

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"
)

func TestTheDemoCountsWhatEachWayDid(t *testing.T) {
	g := NewWithT(t)
	ctrl.SetLogger(logr.Discard())
	load := workload{sites: 2, speed: 20, steady: 2 * time.Minute}
	tallies, err := compare(t.Context(), "../../examples/moved", load, ways)
	g.Expect(err).NotTo(HaveOccurred())
	plain, filtered, byDefault, moved := tallies[0], tallies[2], tallies[3], tallies[4]
	g.Expect([]int{plain.wrong, byDefault.wrong, moved.wrong}).To(HaveEach(0))
	g.Expect(filtered.wrong).To(Equal(2), "its own status writes do not wake it, so it waits for its period")
	g.Expect(moved.reconciles.Load()).NotTo(BeZero())
	g.Expect(moved.writes.Load()).To(And(BeNumerically(">", 0), BeNumerically("<", plain.writes.Load())))
}
