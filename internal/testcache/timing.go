package testcache

import (
	"testing"
	"time"
)

// Race times the functions by turns for as long as the benchmark runs, so that a busy machine slows them alike.
// It returns the nanoseconds that one call of each took in its fastest turn.
func Race(b *testing.B, functions ...func()) []float64 {
	const turn = 20 * time.Millisecond
	fastest := make([]float64, len(functions))
	for b.Loop() {
		for i, f := range functions {
			calls, start := 0, time.Now()
			for batch := 1; time.Since(start) < turn; batch *= 2 {
				for range batch {
					f()
				}
				calls += batch
			}
			if each := float64(time.Since(start)) / float64(calls); fastest[i] == 0 || each < fastest[i] {
				fastest[i] = each
			}
		}
	}
	b.ReportMetric(0, "ns/op") // One turn of each says nothing.
	return fastest
}
