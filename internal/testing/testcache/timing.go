package testcache

import (
	"slices"
	"testing"
	"time"
)

// Race times the functions in short alternating turns for as long as the benchmark runs, so that a busy machine slows
// them equally. For each function, it returns the nanoseconds per call in its median turn.
func Race(b *testing.B, functions ...func()) []float64 {
	const turn = 2 * time.Millisecond
	turns := make([][]float64, len(functions))
	for b.Loop() {
		for i, f := range functions {
			calls, start := 0, time.Now()
			for batch := 1; time.Since(start) < turn; batch *= 2 {
				for range batch {
					f()
				}
				calls += batch
			}
			turns[i] = append(turns[i], float64(time.Since(start))/float64(calls))
		}
	}
	b.ReportMetric(0, "ns/op") // One turn of each says nothing.
	medians := make([]float64, len(functions))
	for i, times := range turns {
		slices.Sort(times)
		medians[i] = times[len(times)/2]
	}
	return medians
}
