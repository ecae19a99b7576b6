package repeats

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

// repeating gives each of so many requests three paths that repeat, and returns the bytes that each takes.
func repeating(l *Learner, requests []reconcile.Request) float64 {
	before := testcache.Heap()
	for _, request := range requests {
		l.Update(request, []Path{1, 2, 3}, false)
		l.Begin(request)
		l.Idle(request, false)
	}
	return (testcache.Heap() - before) / float64(len(requests))
}

func many(count int) []reconcile.Request {
	requests := make([]reconcile.Request, count)
	for i := range requests {
		requests[i].Name = fmt.Sprint("object-", i)
	}
	return requests
}

func TestHistoriesAreBoundedAndReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, l, requests := NewWithT(t), New(time.Minute), many(2)
		repeating(l, requests)
		for id := range Path(1000) {
			l.Update(requests[0], []Path{id}, false)
		}
		g.Expect(l.requests.Get(requests[0]).paths).To(HaveLen(maxPaths))
		l.Forget(requests[0])
		time.Sleep(2*time.Minute - time.Second)
		l.Sweep()
		g.Expect(l.requests.Len()).To(Equal(1))
		time.Sleep(time.Second)
		l.Sweep()
		g.Expect(l.requests.Len()).To(BeZero())
	})
}

func BenchmarkRepeatMemory(b *testing.B) {
	requests := many(100_000)
	for b.Loop() {
		l, start := New(time.Minute), testcache.Heap()
		b.ReportMetric(repeating(l, requests), "bytes/request")
		for _, request := range requests {
			l.Forget(request)
		}
		b.ReportMetric(testcache.Heap()-start, "bytes-left-of-all")
		runtime.KeepAlive(l)
	}
}
