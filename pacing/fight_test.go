package pacing_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/pacing"
)

// BenchmarkFight counts what two controllers that undo each other's field cost a real API server.
func BenchmarkFight(b *testing.B) {
	const warmUp, window = 3 * time.Second, 5 * time.Second
	g, ctx := NewWithT(b), b.Context()
	log.SetLogger(logr.New(log.NullLogSink{}))
	env, err := envtest.Start(ctx, envtest.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(env.Stop()).To(Succeed()) }()

	fight := func(name string, build func(mgr ctrl.Manager, side string, r reconcile.Func) error) {
		namespace, err := env.NewNamespace(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		op, err := envtest.NewOperator(env.Config, builder.Instrument(ctrl.Options{
			Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		}))
		g.Expect(err).NotTo(HaveOccurred())
		defer func() { g.Expect(op.Stop()).To(Succeed()) }()
		var runs, writes atomic.Int64
		for _, side := range []string{"left", "right"} {
			g.Expect(build(op.Manager, side, func(ctx context.Context, r reconcile.Request) (reconcile.Result, error) {
				runs.Add(1)
				var cm corev1.ConfigMap
				if err := op.Manager.GetClient().Get(ctx, r.NamespacedName, &cm); err != nil || cm.Data["owner"] == side {
					return reconcile.Result{}, err
				}
				writes.Add(1)
				patch := client.MergeFrom(cm.DeepCopy())
				cm.Data = map[string]string{"owner": side}
				return reconcile.Result{}, op.Manager.GetClient().Patch(ctx, &cm, patch)
			})).To(Succeed())
		}
		g.Expect(op.Start(ctx)).To(Succeed())
		prize := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "prize"}}
		g.Expect(env.Client.Create(ctx, prize)).To(Succeed())
		time.Sleep(warmUp)
		runs.Store(0)
		writes.Store(0)
		time.Sleep(window)
		b.ReportMetric(float64(runs.Load())/window.Seconds(), name+"-reconciles/s")
		b.ReportMetric(float64(writes.Load())/window.Seconds(), name+"-writes/s")
	}
	for b.Loop() {
		fight("upstream", func(mgr ctrl.Manager, side string, r reconcile.Func) error {
			return ctrl.NewControllerManagedBy(mgr).Named(side).For(&corev1.ConfigMap{}).Complete(r)
		})
		fight("paced", func(mgr ctrl.Manager, side string, r reconcile.Func) error {
			return builder.ControllerManagedBy(mgr).Named(side).For(&corev1.ConfigMap{}).WithPacing(pacing.Policy{}).Complete(r)
		})
	}
}
