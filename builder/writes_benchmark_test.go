//go:build unix

package builder_test

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

// cost is what the whole process has spent. The API server is another process.
type cost struct{ cpu, bytes, allocations float64 }

func (c *cost) add(b *testing.B, f func()) {
	spent := func(sign float64) {
		var usage syscall.Rusage
		var memory runtime.MemStats
		NewWithT(b).Expect(syscall.Getrusage(syscall.RUSAGE_SELF, &usage)).To(Succeed())
		runtime.ReadMemStats(&memory)
		c.cpu += sign * float64(usage.Utime.Nano()+usage.Stime.Nano())
		c.bytes, c.allocations = c.bytes+sign*float64(memory.TotalAlloc), c.allocations+sign*float64(memory.Mallocs)
	}
	spent(-1)
	f()
	spent(1)
}

func (c cost) reportAgainst(b *testing.B, upstream cost) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(c.cpu/upstream.cpu, "x-cpu")
	b.ReportMetric(c.bytes/upstream.bytes, "x-bytes")
	b.ReportMetric(c.allocations/upstream.allocations, "x-allocations")
}

// BenchmarkRealApply measures an apply that changes a label, with its event and the reconcile that follows.
func BenchmarkRealApply(b *testing.B) {
	log.SetLogger(logr.Discard())
	g := NewWithT(b)
	env, err := envtest.Start(b.Context(), envtest.Options{Scheme: testapi.Scheme(), CRDs: testapi.CRDs()})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })

	pod, keys := testapi.Pod("p"), map[string]string{}
	for i := range 10_000 {
		keys[fmt.Sprint("key-", i)] = "value"
	}
	configMap := metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}
	for i, child := range []client.Object{
		&appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		}},
		&corev1.ConfigMap{TypeMeta: configMap, Data: keys},
		&corev1.ConfigMap{TypeMeta: configMap, Data: map[string]string{"file": strings.Repeat("sixteen letters\n", 62_500)}},
	} {
		b.Run([]string{"Deployment", "10000-keys", "1-MiB"}[i], func(b *testing.B) {
			var upstream, ours cost
			theirApply, ourApply := applying(b, env, child, false), applying(b, env, child, true)
			for b.Loop() {
				upstream.add(b, theirApply)
				ours.add(b, ourApply)
			}
			ours.reportAgainst(b, upstream)
		})
	}
}

// applying starts an operator, and returns a function that makes it apply five changes, one after the other.
func applying(b *testing.B, env *envtest.Environment, child client.Object, quiet bool) func() {
	g := NewWithT(b)
	namespace, err := env.NewNamespace(b.Context())
	g.Expect(err).NotTo(HaveOccurred())
	w := &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "w"}}
	g.Expect(env.Client.Create(b.Context(), w)).To(Succeed())
	opts := manager.Options{Scheme: testapi.Scheme()}
	opts.Metrics.BindAddress, opts.Controller.SkipNameValidation = "0", ptr.To(true)
	if opts.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}; quiet {
		opts = builder.Instrument(opts)
	}
	mgr, err := manager.New(env.Config, opts)
	g.Expect(err).NotTo(HaveOccurred())

	// Each apply is asked for from outside, since a reconciler that kept waking itself would be slowed.
	pokes, woken, round := make(chan event.GenericEvent), make(chan error), 0
	var asked atomic.Bool
	var failure error
	poked := source.Channel(pokes, &handler.EnqueueRequestForObject{})
	r := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		if !asked.Swap(false) {
			woken <- failure
			return reconcile.Result{}, nil
		}
		round++
		obj := child.DeepCopyObject().(client.Object)
		obj.SetNamespace(namespace)
		obj.SetName("child")
		obj.SetLabels(map[string]string{"round": strconv.Itoa(round)})
		errOwner := ctrl.SetControllerReference(w, obj, mgr.GetScheme())
		body, errBody := json.Marshal(obj)
		patch := client.RawPatch(types.ApplyPatchType, body)
		failure = cmp.Or(errOwner, errBody, mgr.GetClient().Patch(ctx, obj, patch, client.FieldOwner("operator")))
		return reconcile.Result{}, failure
	})
	if quiet {
		err = builder.ControllerManagedBy(mgr).For(w).Owns(object.Empty(child)).Adaptive(time.Minute).SkipNoOpWrites().
			WatchesRawSource(poked).Complete(r)
	} else {
		err = ctrl.NewControllerManagedBy(mgr).For(w).Owns(object.Empty(child)).WatchesRawSource(poked).Complete(r)
	}
	g.Expect(err).NotTo(HaveOccurred())
	go func() { _ = mgr.Start(b.Context()) }()
	g.Expect(<-woken).To(Succeed())
	apply := func() {
		for range 5 {
			asked.Store(true)
			pokes <- event.GenericEvent{Object: w}
			g.Expect(<-woken).To(Succeed())
		}
	}
	apply()
	return apply
}

// BenchmarkIdleWrite measures an update of a Pod with three containers that is sent and changes nothing.
func BenchmarkIdleWrite(b *testing.B) {
	log.SetLogger(logr.Discard())
	g := NewWithT(b)
	env, err := envtest.Start(b.Context(), envtest.Options{Scheme: testapi.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })
	pod := testapi.Pod("p")
	pod.ObjectMeta = metav1.ObjectMeta{Namespace: "default", Name: "p"}
	g.Expect(env.Client.Create(b.Context(), pod)).To(Succeed())

	updating := func(quiet bool) func() {
		opts := manager.Options{Scheme: testapi.Scheme()}
		if opts.Metrics.BindAddress, opts.Controller.SkipNameValidation = "0", ptr.To(true); quiet {
			opts = builder.Instrument(opts)
		}
		mgr, err := manager.New(env.Config, opts)
		g.Expect(err).NotTo(HaveOccurred())
		calls, results := make(chan struct{}), make(chan error)
		r := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			for own := pod.DeepCopy(); ; results <- mgr.GetClient().Update(ctx, own) {
				select {
				case <-calls:
				case <-ctx.Done():
					return reconcile.Result{}, nil
				}
			}
		})
		if quiet {
			g.Expect(builder.ControllerManagedBy(mgr).For(pod).Complete(r)).To(Succeed())
		} else {
			g.Expect(ctrl.NewControllerManagedBy(mgr).For(pod).Complete(r)).To(Succeed())
		}
		go func() { _ = mgr.Start(b.Context()) }()
		update := func() {
			for range 100 {
				calls <- struct{}{}
				g.Expect(<-results).To(Succeed())
			}
		}
		update()
		return update
	}
	var upstream, ours cost
	theirUpdates, ourUpdates := updating(false), updating(true)
	for b.Loop() {
		upstream.add(b, theirUpdates)
		ours.add(b, ourUpdates)
	}
	ours.reportAgainst(b, upstream)
}

// BenchmarkEventInBacklog measures an update of a Pod with three containers while the only worker is busy, and 10,000
// requests are queued. The event is decoded from JSON, as that of a real watch is.
func BenchmarkEventInBacklog(b *testing.B) {
	const pods = 10_000
	backlog := func(quiet bool) func() {
		g, opts := NewWithT(b), manager.Options{}
		if quiet {
			opts = builder.Instrument(opts)
		}
		mgr, handled, version := testcache.New(b, opts), make(chan struct{}), 0
		var events atomic.Int64
		each := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []reconcile.Request {
			v, _ := strconv.ParseInt(pod.GetResourceVersion(), 10, 64)
			if v%pods == 0 && events.Swap(max(v, events.Load())) < v {
				handled <- struct{}{}
			}
			return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(pod)}}
		})
		busy := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			<-ctx.Done()
			return reconcile.Result{}, nil
		})
		if quiet {
			g.Expect(builder.ControllerManagedBy(mgr).Named("b").Watches(&corev1.Pod{}, each).Complete(busy)).To(Succeed())
		} else {
			g.Expect(ctrl.NewControllerManagedBy(mgr).Named("b").Watches(&corev1.Pod{}, each).Complete(busy)).To(Succeed())
		}
		mgr.Run(b)
		data, err := json.Marshal(testapi.Pod("p"))
		g.Expect(err).NotTo(HaveOccurred())
		round := func() {
			for i := range pods {
				pod := &corev1.Pod{}
				if err := json.Unmarshal(data, pod); err != nil {
					b.Fatal(err)
				}
				version++
				pod.Name, pod.ResourceVersion = fmt.Sprint("pod-", i), strconv.Itoa(version)
				pod.Labels["round"] = pod.ResourceVersion
				mgr.Send(watch.Modified, pod)
			}
			<-handled
		}
		round()
		return round
	}
	var upstream, ours cost
	theirRound, ourRound := backlog(false), backlog(true)
	for b.Loop() {
		upstream.add(b, theirRound)
		ours.add(b, ourRound)
	}
	ours.reportAgainst(b, upstream)
}
