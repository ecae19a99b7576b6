package builder_test

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/pacing"
)

// eventToReconcile returns one edit of a small ConfigMap, from the informer's watch to the end of a reconciler
// that does one cached Get.
func eventToReconcile(b *testing.B, opts manager.Options, build func(manager.Manager, reconcile.Func) error) func() {
	const objects = 2_000 // Enough that none uses up its burst.
	mgr, done, version := testcache.New(b, opts), make(chan error), 1
	if err := build(mgr, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		done <- mgr.GetClient().Get(ctx, request.NamespacedName, &corev1.ConfigMap{})
		return reconcile.Result{}, nil
	}); err != nil {
		b.Fatal(err)
	}
	mgr.Run(b)
	edit := func() {
		version++
		mgr.Send(watch.Modified, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: fmt.Sprint("settings-", version%objects), ResourceVersion: strconv.Itoa(version),
				Labels: map[string]string{"app": "shop"},
			},
			Data: map[string]string{"level": "debug", "version": strconv.Itoa(version)},
		})
		if err := <-done; err != nil {
			b.Fatal(err)
		}
	}
	for range objects {
		edit()
	}
	return edit
}

// BenchmarkEventToReconcile runs with the logger that kubebuilder sets up, and with none. Upstream prepares a
// logger for each reconcile, so having none leaves the shortest path to be measured against.
func BenchmarkEventToReconcile(b *testing.B) {
	b.Run("zap", func(b *testing.B) { raceUpstream(b, manager.Options{Logger: zap.New(zap.WriteTo(io.Discard))}) })
	b.Run("no-logger", func(b *testing.B) { raceUpstream(b, manager.Options{}) })
}

func raceUpstream(b *testing.B, opts manager.Options) {
	quiet := func(configure func(*builder.Builder) *builder.Builder) func() {
		return eventToReconcile(b, builder.Instrument(opts), func(mgr manager.Manager, r reconcile.Func) error {
			return configure(builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{})).Complete(r)
		})
	}
	ns := testcache.Race(b,
		eventToReconcile(b, opts, func(mgr manager.Manager, r reconcile.Func) error {
			return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(r)
		}),
		quiet(func(chain *builder.Builder) *builder.Builder { return chain }),
		quiet(func(chain *builder.Builder) *builder.Builder { return chain.WithPacing(pacing.Policy{}) }))
	b.ReportMetric(ns[0], "ns/upstream")
	b.ReportMetric(ns[1]/ns[0], "x-upstream")
	b.ReportMetric(ns[2]/ns[0], "x-upstream-paced")
}
