package reads_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// bench is a controller that tracks reads, on a real cache, with reconciles called by hand.
type bench struct {
	controller controller.Controller
	client     client.Client
	read       func(context.Context)
}

func newBench(tb testing.TB, objects ...client.Object) *bench {
	mgr, started := testcache.New(tb, builder.Instrument(manager.Options{}), objects...), make(chan struct{})
	b := &bench{client: mgr.GetClient(), read: func(context.Context) { close(started) }}
	var err error
	b.controller, err = builder.ControllerManagedBy(mgr).Named("bench").WatchesReads().
		WatchesRawSource(source.Func(func(_ context.Context, q enqueue.Queue) error {
			q.Add(reconcile.Request{})
			return nil
		})).
		Build(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			b.read(ctx)
			return reconcile.Result{}, nil
		}))
	if err != nil {
		tb.Fatal(err)
	}
	mgr.Run(tb)
	<-started
	return b
}

func (b *bench) reconcile(name string, read func(context.Context)) {
	b.read = read
	request := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "shop", Name: name}}
	_, _ = b.controller.Reconcile(context.Background(), request)
}

// depend gives each of count requests one dependency of its own, the case that costs most memory.
func (b *bench) depend(count int) {
	for i := range count {
		name := fmt.Sprint("object-", i)
		b.reconcile(name, func(ctx context.Context) {
			_ = b.client.Get(ctx, client.ObjectKey{Namespace: "shop", Name: name}, &corev1.Secret{})
		})
	}
}

// dependOn gives each of count requests a dependency on Secrets: in turn a Get, and a List by each form of selector.
func dependOn(tb testing.TB, count int) *tracking.Kind {
	tracker, err := tracking.New(testcache.New(tb, builder.Instrument(manager.Options{})), nil, nil)
	if err != nil {
		tb.Fatal(err)
	}
	route, _ := tracker.Route(intercept.Read{Into: &corev1.Secret{}})
	kind, forms := tracker.NewKind(route), []string{"", "app=shop,name=%s", "name in (%s,canary)", "owner.example/%s"}
	kind.SetNamespaced(true)
	for i := range count {
		key := client.ObjectKey{Namespace: "shop", Name: fmt.Sprint("object-", i)}
		read := intercept.Read{Into: &corev1.Secret{}, Key: key}
		if form := forms[i%len(forms)]; form != "" {
			selector, err := labels.Parse(fmt.Sprintf(form, key.Name))
			if err != nil {
				tb.Fatal(err)
			}
			read = intercept.Read{IsList: true, List: []client.ListOption{client.MatchingLabelsSelector{Selector: selector}}}
		}
		run := tracker.Begin(reconcile.Request{NamespacedName: key})
		run.Record(tb.Context(), kind, read)
		run.End(true)
	}
	return kind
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
		kind := dependOn(b, count)
		return func() {
			if woken, _ := kind.Concerned(secret, secret); len(woken) > 0 {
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
	tracked.depend(1)
	start := testcache.Heap()
	tracked.depend(count)
	full := testcache.Heap()
	for i := range count {
		tracked.reconcile(fmt.Sprint("object-", i), func(context.Context) {})
	}
	end := testcache.Heap()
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
