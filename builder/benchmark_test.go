package builder_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/pacing"
)

// edits is a kind of update that runs at once. Each has a higher number than the last.
type edits struct {
	kind client.Object
	make func(meta metav1.ObjectMeta, number int) client.Object
	// decoded makes each event go through JSON first, as the events of a real watch do.
	decoded bool
}

var (
	dataEdits = edits{kind: &corev1.ConfigMap{}, make: func(meta metav1.ObjectMeta, number int) client.Object {
		data := map[string]string{"level": "debug", "version": strconv.Itoa(number)}
		return &corev1.ConfigMap{ObjectMeta: meta, Data: data}
	}}
	// These could be postponed, so their paths are listed. They are not, because the reconciler reports work.
	statusEdits = edits{kind: &testapi.Widget{}, make: func(meta metav1.ObjectMeta, number int) client.Object {
		return &testapi.Widget{ObjectMeta: meta, Status: testapi.Status{Phase: "Up", Heartbeat: int64(number)}}
	}}
)

// toReconcile returns one edit of a small object, from the informer's watch to the end of a reconciler that does one
// cached Get.
func (e edits) toReconcile(
	b *testing.B, opts manager.Options, build func(manager.Manager, reconcile.Func) error,
) func() {
	const objects = 2_000 // Enough that none uses up its burst.
	mgr, done, version := testcache.New(b, opts), make(chan error), 1
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	must(build(mgr, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		pacing.NoteWork(ctx)
		done <- mgr.GetClient().Get(ctx, request.NamespacedName, object.Empty(e.kind))
		return reconcile.Result{}, nil
	}))
	mgr.Run(b)
	edit := func() {
		version++
		obj := e.make(metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprint("settings-", version%objects), ResourceVersion: strconv.Itoa(version),
			Labels: map[string]string{"app": "shop"},
		}, version)
		if sent := obj; e.decoded {
			obj = object.Empty(e.kind)
			must(object.Convert(sent, obj))
		}
		mgr.Send(watch.Modified, obj)
		must(<-done)
	}
	for range objects {
		edit()
	}
	return edit
}

// BenchmarkEventToReconcile runs with the logger that kubebuilder sets up, and with none. Upstream prepares a
// logger for each reconcile, so having none leaves the shortest path to be measured against.
func BenchmarkEventToReconcile(b *testing.B) {
	logging := manager.Options{Logger: zap.New(zap.WriteTo(io.Discard))}
	for i, e := range []edits{dataEdits, statusEdits} {
		b.Run([]string{"data", "status"}[i], func(b *testing.B) {
			b.Run("no-logger", func(b *testing.B) { e.raceUpstream(b, manager.Options{}) })
			b.Run("zap", func(b *testing.B) { e.raceUpstream(b, logging) })
			e.decoded = true
			b.Run("zap-decoded", func(b *testing.B) { e.raceUpstream(b, logging) })
		})
	}
}

func (e edits) raceUpstream(b *testing.B, opts manager.Options) {
	quiet := func(configure func(*builder.Builder) *builder.Builder) func() {
		return e.toReconcile(b, builder.Instrument(opts), func(mgr manager.Manager, r reconcile.Func) error {
			return configure(builder.ControllerManagedBy(mgr).For(e.kind)).Complete(r)
		})
	}
	ns := testcache.Race(b,
		e.toReconcile(b, opts, func(mgr manager.Manager, r reconcile.Func) error {
			return ctrl.NewControllerManagedBy(mgr).For(e.kind).Complete(r)
		}),
		quiet(func(chain *builder.Builder) *builder.Builder { return chain }),
		quiet(func(chain *builder.Builder) *builder.Builder { return chain.WithPacing(pacing.Policy{}) }))
	b.ReportMetric(ns[0], "ns/upstream")
	b.ReportMetric(ns[1]/ns[0], "x-upstream")
	b.ReportMetric(ns[2]/ns[0], "x-upstream-paced")
}

// BenchmarkWaitForOwnWrites is the time from the end of a reconcile that wrote its status to the start of the next,
// which is due at once. Upstream's builder starts that on a stale cache.
func BenchmarkWaitForOwnWrites(b *testing.B) {
	log.SetLogger(logr.Discard())
	g := NewWithT(b)
	env, err := envtest.Start(b.Context(), envtest.Options{Scheme: testapi.Scheme(), CRDs: testapi.CRDs()})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })

	type setUp = func(manager.Manager, source.Source, reconcile.Func) error
	followUp := func(opts manager.Options, complete setUp) func() time.Duration {
		namespace, err := env.NewNamespace(b.Context())
		g.Expect(err).NotTo(HaveOccurred())
		w := &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "w"}}
		g.Expect(env.Client.Create(b.Context(), w)).To(Succeed())
		opts.Scheme, opts.Metrics.BindAddress, opts.Controller.SkipNameValidation = testapi.Scheme(), "0", ptr.To(true)
		opts.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}
		mgr, err := manager.New(env.Config, opts)
		g.Expect(err).NotTo(HaveOccurred())

		var queue enqueue.Queue
		var ended time.Time
		gaps, request := make(chan time.Duration), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(w)}
		g.Expect(complete(mgr, source.Func(func(_ context.Context, q enqueue.Queue) error {
			queue = q
			return nil
		}), func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			if !ended.IsZero() {
				gap := time.Since(ended)
				ended = time.Time{}
				gaps <- gap
				return reconcile.Result{}, nil
			}
			stamp := fmt.Appendf(nil, `{"status":{"heartbeat":%d}}`, time.Now().UnixMicro())
			err := mgr.GetClient().Status().Patch(ctx, w, client.RawPatch(types.MergePatchType, stamp))
			queue.Add(request)
			ended = time.Now()
			return reconcile.Result{}, err
		})).To(Succeed())
		go func() { _ = mgr.Start(b.Context()) }()
		<-gaps
		return func() time.Duration {
			queue.Add(request)
			return <-gaps
		}
	}
	rounds := []func() time.Duration{
		followUp(manager.Options{}, func(mgr manager.Manager, src source.Source, r reconcile.Func) error {
			return ctrl.NewControllerManagedBy(mgr).For(&testapi.Widget{}).WatchesRawSource(src).
				WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(r)
		}),
		followUp(builder.Instrument(manager.Options{}), func(mgr manager.Manager, src source.Source, r reconcile.Func) error {
			return builder.ControllerManagedBy(mgr).For(&testapi.Widget{}, noStatus).WatchesRawSource(src).Complete(r)
		}),
	}
	gaps := make([][]time.Duration, len(rounds))
	for b.Loop() {
		for i, round := range rounds {
			gaps[i] = append(gaps[i], round())
		}
	}
	milliseconds := func(of []time.Duration, share float64) float64 {
		slices.Sort(of)
		return of[int(share*float64(len(of)))].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(gaps[1], 0.5)-milliseconds(gaps[0], 0.5), "added-ms-p50")
	b.ReportMetric(milliseconds(gaps[1], 0.99)-milliseconds(gaps[0], 0.99), "added-ms-p99")
}

// BenchmarkSkippedWrite compares an update of a three-container Pod that is skipped with one that is sent and changes
// nothing.
func BenchmarkSkippedWrite(b *testing.B) {
	log.SetLogger(logr.Discard())
	g, ctx := NewWithT(b), b.Context()
	env, err := envtest.Start(ctx, envtest.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "p"}, Spec: testapi.Pod("p").Spec}
	pod.Spec.Priority = nil
	g.Expect(env.Client.Create(ctx, pod)).To(Succeed())

	opts := builder.Instrument(manager.Options{})
	opts.Metrics.BindAddress, opts.Controller.SkipNameValidation = "0", ptr.To(true)
	mgr, err := manager.New(env.Config, opts)
	g.Expect(err).NotTo(HaveOccurred())
	reconciling := make(chan context.Context)
	g.Expect(builder.ControllerManagedBy(mgr).For(pod).SkipNoOpWrites().Complete(
		reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			reconciling <- ctx
			<-ctx.Done()
			return reconcile.Result{}, nil
		}))).To(Succeed())
	go func() { _ = mgr.Start(ctx) }()
	update := func(ctx context.Context, c client.Client) func() {
		return func() {
			if err := c.Update(ctx, pod); err != nil {
				b.Fatal(err)
			}
		}
	}
	ns := testcache.Race(b, update(ctx, env.Client), update(<-reconciling, mgr.GetClient()))
	b.ReportMetric(ns[1], "ns/skipped")
	b.ReportMetric(ns[0]/ns[1], "x-cheaper-than-sent")
}
