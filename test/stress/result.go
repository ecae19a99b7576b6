package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// heapLimit is how many times the twin's heap quietwatch may hold, beside metricsHeap.
	heapLimit = 1.1
	// metricsHeap is for the series that start at zero. They do not grow with the objects, and the twin has none.
	metricsHeap = 96 << 10
)

// pair is both operators at one size.
type pair struct{ twin, quiet result }

type result struct {
	Operator operator
	Plan     plan

	Settle, SecretEdits, BystanderAlone, FanOut, WidgetEdits, Idle phase

	BystanderMeanwhile spread
	Watches            int64
	// Heap is the live bytes after the last phase, less those from before the manager was made.
	Heap uint64
}

type phase struct {
	Latency spread
	// Reconciles are of Widgets. Requests are all but watches.
	Reconciles, Requests int64
	// Allocated is in bytes, and includes the editor's and the probes'.
	Allocated uint64
}

type spread struct {
	Samples       int
	P50, P99, Max time.Duration
}

// spreadOf takes percentiles by nearest rank.
func spreadOf(times []time.Duration) spread {
	if len(times) == 0 {
		return spread{}
	}
	slices.Sort(times)
	at := func(percent int) time.Duration { return times[(len(times)*percent-1)/100] }
	return spread{Samples: len(times), P50: at(50), P99: at(99), Max: at(100)}
}

func (p pair) heapRatio() float64 { return float64(p.quiet.Heap) / float64(p.twin.Heap) }

// verdict names every count that is wrong, and every heap that is too large.
func verdict(pairs []pair) (err error) {
	for _, p := range pairs {
		err = errors.Join(err, p.twin.checkCounts(), p.quiet.checkCounts())
		if float64(p.quiet.Heap) > heapLimit*float64(p.twin.Heap)+metricsHeap {
			err = errors.Join(err, fmt.Errorf("%s with %d Widgets: heap is %.3f times the twin's, over the limit",
				quiet, p.quiet.Plan.Widgets, p.heapRatio()))
		}
	}
	return err
}

func (r result) checkCounts() (err error) {
	check := func(what string, got int64, want int) {
		if got != int64(want) {
			err = errors.Join(err, fmt.Errorf("%s with %d Widgets: %d %s, want %d", r.Operator, r.Plan.Widgets, got, what, want))
		}
	}
	check("reconciles to settle", r.Settle.Reconciles, r.Plan.Widgets)
	for _, want := range []struct {
		when                 string
		phase                phase
		reconciles, requests int
	}{
		{"for Secret edits", r.SecretEdits, r.Plan.Edits * widgetsPerSecret, 0},
		{"for a Secret with no referrer", r.BystanderAlone, 0, 0},
		{"for the shared Secret", r.FanOut, fanOuts * r.Plan.Widgets, 0},
		{"for Widget edits", r.WidgetEdits, 2 * r.Plan.Edits, r.Plan.Edits}, // The status write wakes it again.
		{"while idle", r.Idle, 0, 0},
	} {
		check("reconciles "+want.when, want.phase.Reconciles, want.reconciles)
		check("requests "+want.when, want.phase.Requests, want.requests)
	}
	return err
}
