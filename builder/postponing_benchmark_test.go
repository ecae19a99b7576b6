package builder_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

// BenchmarkPostponed gives each of 2,000 and of 20,000 objects a heartbeat that is postponed. The memory is all that
// the controller holds for such a request, beyond what the same controller holds if it is Loud.
func BenchmarkPostponed(b *testing.B) {
	var ns, bytes [2]float64
	for b.Loop() {
		for i, count := range []int{2_000, 20_000} {
			_, loud := heartbeats(b, count, builder.Loud())
			took, held := heartbeats(b, count)
			ns[i], bytes[i] = float64(took)/float64(count), (held-loud)/float64(count)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ns[1], "ns/event")
	b.ReportMetric(bytes[1], "bytes/request")
	b.ReportMetric(10*ns[1]/ns[0], "x-time-for-10x")
	b.ReportMetric(10*bytes[1]/bytes[0], "x-memory-for-10x")
}

// heartbeats returns the time for the median round of heartbeats, and the heap that the controller and its cache hold.
func heartbeats(b *testing.B, count int, opts ...builder.ForOption) (took time.Duration, bytes float64) {
	const rounds, age = 5, 40 * time.Second // A path of this age waits for four seconds.
	g, before := NewWithT(b), testcache.Heap()
	mgr, version := testcache.New(b, builder.Instrument(manager.Options{})), 0
	var runs atomic.Int64
	marked := make(chan struct{})
	g.Expect(builder.ControllerManagedBy(mgr).For(&testapi.Widget{}, opts...).Complete(
		reconcile.Func(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
			if request.Name == "mark" {
				marked <- struct{}{}
			} else {
				runs.Add(1)
			}
			return reconcile.Result{}, nil
		}))).To(Succeed())
	mgr.Run(b)
	send := func(name string, size int) {
		version++
		mgr.Send(watch.Modified, &testapi.Widget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: strconv.Itoa(version)},
			Spec:       testapi.Spec{Size: int64(size)}, Status: testapi.Status{Heartbeat: int64(version)},
		})
	}
	round := func() time.Duration {
		began := time.Now()
		for i := range count {
			send(fmt.Sprint("widget-", i), 0)
		}
		send("mark", version) // Its reconcile shows that the handler and the queue have caught up.
		<-marked
		return time.Since(began)
	}
	round()
	if round(); len(opts) == 0 {
		time.Sleep(age)
	}
	round()
	earlier, times := runs.Load(), make([]time.Duration, rounds)
	for i := range times {
		times[i] = round()
	}
	bytes = testcache.Heap() - before
	g.Expect(runs.Load() == earlier).To(Equal(len(opts) == 0), "every event must be postponed, unless the watch is Loud")
	slices.Sort(times)
	return times[rounds/2], bytes
}
