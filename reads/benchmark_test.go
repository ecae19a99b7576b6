package reads_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// bench is a tracker on a real cache, with reconciles called by hand.
type bench struct {
	*tracking.Tracker
	client client.Client
	kind   *tracking.Kind
}

type observer struct {
	intercept.Observer
	run *tracking.Run
}

func (o observer) Reads() intercept.ReadObserver { return o.run }

func newBench(tb testing.TB, objects ...client.Object) *bench {
	mgr := testcache.New(tb, builder.Instrument(manager.Options{}), objects...)
	mgr.Run(tb)
	tracker, err := tracking.New(mgr, schema.GroupKind{}, nil)
	if err != nil {
		tb.Fatal(err)
	}
	b := &bench{Tracker: tracker, client: mgr.GetClient()}
	b.Watch = func(kind *tracking.Kind) func(context.Context) error {
		b.kind = kind
		return func(context.Context) error { return nil }
	}
	return b
}

func (b *bench) reconcile(name string, read func(context.Context)) {
	run := b.Begin(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "shop", Name: name}})
	read(intercept.WithObserver(context.Background(), observer{run: run}))
	run.End(true)
}

// depend gives each of count requests one dependency of its own, the case that costs most memory.
func (b *bench) depend(count int, lists bool) {
	for i := range count {
		name := fmt.Sprint("object-", i)
		b.reconcile(name, func(ctx context.Context) {
			if lists && i%2 == 0 {
				_ = b.client.List(ctx, &corev1.SecretList{}, client.MatchingLabels{"app": "shop", "name": name})
			} else {
				_ = b.client.Get(ctx, client.ObjectKey{Namespace: "shop", Name: name}, &corev1.Secret{})
			}
		})
	}
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkTrackedGet counts the recording and the release of each dependency, in reconciles that read ten Pods.
func BenchmarkTrackedGet(b *testing.B) {
	var pods []client.Object
	for i := range 10 {
		pods = append(pods, testapi.Pod(fmt.Sprint("pod-", i)))
	}
	plain := testcache.New(b, manager.Options{}, pods...)
	plain.Run(b)
	tracked := newBench(b, pods...)
	get := func(ctx context.Context, c client.Client) {
		for _, pod := range pods {
			if err := c.Get(ctx, client.ObjectKeyFromObject(pod), &corev1.Pod{}); err != nil {
				b.Fatal(err)
			}
		}
	}
	ns := testcache.Race(b,
		func() { get(b.Context(), plain.GetClient()) },
		func() { tracked.reconcile("a", func(ctx context.Context) { get(ctx, tracked.client) }) })
	b.ReportMetric(ns[1]/10, "ns/get")
	b.ReportMetric(ns[1]/ns[0], "x-plain-get")
}

func BenchmarkEventForNobody(b *testing.B) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "unread", Labels: map[string]string{"app": "shop", "name": "unread"},
	}}
	among := func(count int) func() {
		tracked := newBench(b)
		tracked.depend(count, true)
		return func() {
			if woken := tracked.kind.Concerned(secret, secret, func() bool { return true }); len(woken) > 0 {
				b.Fatalf("woke %v", woken)
			}
		}
	}
	ns := testcache.Race(b, among(1_000), among(100_000))
	b.ReportMetric(ns[1], "ns/event")
	b.ReportMetric(ns[1]/ns[0], "x-cost-with-1000")
}

func memory(tb testing.TB, count int) (each, left float64) {
	tracked := newBench(tb)
	tracked.depend(1, false)
	start := heap()
	tracked.depend(count, false)
	full := heap()
	for i := range count {
		tracked.reconcile(fmt.Sprint("object-", i), func(context.Context) {})
	}
	end := heap()
	runtime.KeepAlive(tracked)
	return (full - start) / float64(count), end - start
}

func BenchmarkDependencyMemory(b *testing.B) {
	for b.Loop() {
		each, left := memory(b, 100_000)
		b.ReportMetric(each, "bytes/dependency")
		b.ReportMetric(left, "bytes-left-of-all")
	}
}

func TestMemoryIsGivenBack(t *testing.T) {
	const count = 20_000
	if each, left := memory(t, count); left > each*count/10 {
		t.Errorf("%.0f bytes are left of %.0f", left, each*count)
	}
}
