package main

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestShortRun(t *testing.T) {
	g := NewWithT(t)
	short := plan{objects: 48, kills: 5, seed: 1, outage: 500 * time.Millisecond}
	tallies, err := run(t.Context(), "../../examples/buckets", short)
	t.Log("\n" + table(tallies))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(tallies).To(HaveLen(len(modes)))
	for _, counted := range tallies {
		g.Expect(counted.kills).To(Equal(5), counted.name)
		g.Expect(counted.deleted).To(BeNumerically(">", 0), counted.name)
		g.Expect(counted.replaced).To(BeNumerically(">", 0), counted.name)
		if counted.broken {
			counted.broken = false
			g.Expect(counted.verdict()).To(HaveOccurred(), "the control must fail by the others' rules")
		}
	}
}
