package pace

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

func newPacer() *Pacer { return New(&Resolved{Policy: defaults}) }

func runOnce(p *Pacer, name string, err error) reconcile.Request {
	request := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "shop", Name: name}}
	p.End(context.Background(), p.Begin(request, nil, false), Ending{Err: err})
	return request
}

func TestStateIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, waiting := newPacer(), Waiting{errors.New("not yet")}
		expect := func(when string, want int) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if got := p.states.Len(); got != want {
				t.Errorf("%s: %d requests have state, want %d", when, got, want)
			}
		}
		p.Deleted(runOnce(p, "deleted", waiting))
		runOnce(p, "deleted", nil)
		expect("after the last run", 0)

		runOnce(p, "idle", nil)
		runOnce(p, "waiting", waiting)
		p.Deleted(reconcile.Request{})
		expect("at first", 3)
		time.Sleep(2 * sweepInterval)
		expect("later", 1)
	})
}

func TestJitterKeepsAnIntervalAboveZero(t *testing.T) {
	p := newPacer()
	p.Jitter = 0.999999
	for range 10_000 {
		if short, long := p.spread(1), p.spread(1<<63-1); short <= 0 || long <= 0 {
			t.Fatalf("got %d and %d", short, long)
		}
	}
}

func BenchmarkPacingState(b *testing.B) {
	const count = 100_000
	for b.Loop() {
		p, start := newPacer(), testcache.Heap()
		for i := range count {
			runOnce(p, fmt.Sprint("object-", i), nil)
		}
		b.ReportMetric((testcache.Heap()-start)/count, "bytes/object")
		runtime.KeepAlive(p)
	}
}
