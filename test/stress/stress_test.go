package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		main()
		return
	}
	ctrl.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func TestTinyRun(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0") // or each measurement's process lingers for a second
	pairs, err := plan{Widgets: 100, Edits: 2, Idle: 100 * time.Millisecond}.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + table(pairs))
	// Heaps this small are mostly buffers, whose size is chance.
	for i, p := range pairs {
		if p.twin.Heap == 0 || p.quiet.Heap == 0 || p.quiet.Watches == 0 {
			t.Errorf("something was not measured: %+v", p)
		}
		pairs[i].twin.Heap, pairs[i].quiet.Heap = 10*metricsHeap, 12*metricsHeap
	}
	if err := verdict(pairs); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(*result){
		"101 reconciles to settle":             func(r *result) { r.Settle.Reconciles++ },
		"499 reconciles for the shared Secret": func(r *result) { r.FanOut.Reconciles-- },
		"1 requests while idle":                func(r *result) { r.Idle.Requests++ },
		"heap is 1.200 times":                  func(r *result) { r.Heap++ },
	} {
		spoilt := slices.Clone(pairs)
		spoil(&spoilt[1].quiet)
		if err := verdict(spoilt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("verdict = %v, want %q", err, want)
		}
	}
}

func TestOnlyAReconcileThatSawTheEditEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p probe
		_, err := p.time(t.Context(), 0, 2, "new", func(_ context.Context, mark string) error {
			p.ran(0, time.Now(), mark)
			p.ran(0, time.Now(), mark)
			p.ran(1, time.Now(), "old")
			p.ran(2, time.Now(), mark)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "1 of 2 objects were not reconciled") {
			t.Errorf("err = %v, want one object missed", err)
		}
	})
}

func TestPercentiles(t *testing.T) {
	var times []time.Duration
	for i := range time.Duration(200) {
		times = append(times, 200-i)
	}
	if got, want := spreadOf(times), (spread{Samples: 200, P50: 100, P99: 198, Max: 200}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestImpossiblePlansAreRefused(t *testing.T) {
	for _, p := range []plan{{Widgets: 150, Edits: 1}, {Widgets: 100}, {Widgets: 100, Edits: 11}, {Edits: 1}} {
		if _, err := p.run(t.Context()); err == nil || !strings.Contains(err.Error(), "-widgets must") {
			t.Errorf("%+v: err = %v", p, err)
		}
	}
}
