package envtest_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
)

var repeats = flag.Int("repeats", 4, "how often to repeat the steps under CPU load")

// addChain adds "maps", which wakes on a ConfigMap's labels and writes a Secret, and "secret", which that wakes.
func addChain(g Gomega, op *envtest.Operator) {
	writer := reconcile.Func(func(ctx context.Context, req reconcile.Request) (ctrl.Result, error) {
		written := &corev1.Secret{}
		written.Namespace, written.GenerateName = req.Namespace, "written-"
		if err := op.Manager.GetClient().Create(ctx, written); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, op.Manager.GetClient().Delete(ctx, written)
	})
	g.Expect(ctrl.NewControllerManagedBy(op.Manager).Named("maps").
		For(&corev1.ConfigMap{}, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(writer)).To(Succeed())
	g.Expect(ctrl.NewControllerManagedBy(op.Manager).For(&corev1.Secret{}).Complete(idle)).To(Succeed())
}

func editData(ctx context.Context, c client.Client, obj *corev1.ConfigMap) func() error {
	return func() error {
		obj.Data = map[string]string{"after": obj.ResourceVersion}
		return c.Update(ctx, obj)
	}
}

var _ = It("gives the same answers under CPU load", Label("load"), func(ctx SpecContext) {
	op := newOperator(ctrl.Options{})
	addChain(Default, op)
	obj := configMap("a")
	Expect(create(ctx, obj)()).To(Succeed())
	Expect(op.Start(ctx)).To(Succeed())

	load, stop := context.WithCancel(ctx)
	defer stop()
	for range runtime.GOMAXPROCS(0) {
		go func() {
			for load.Err() == nil { //nolint:revive // Spinning is the point.
			}
		}()
	}

	for i := range *repeats {
		proxy.DelayWatches(time.Duration(i%4) * 10 * time.Millisecond)
		woken := step(ctx, op, label(ctx, obj, fmt.Sprint(i)))
		Expect(woken.Reconciles[0]).To(Equal(envtest.Reconcile{Controller: "maps", Key: key("a"), Writes: 2}))
		Expect(woken).To(envtest.HaveReconciled("secret"))

		Expect(step(ctx, op, editData(ctx, env.Client, obj))).To(envtest.BeQuiet())

		brief := secret(fmt.Sprint("brief-", i))
		Expect(step(ctx, op, create(ctx, brief), remove(ctx, brief))).
			To(And(envtest.HaveReconciled("secret", key(brief.Name)), envtest.BeQuiet("maps")))
	}
})

// BenchmarkQuietStep times During around one write that wakes nobody, beside that write alone.
func BenchmarkQuietStep(b *testing.B) {
	g, ctx := NewWithT(b), b.Context()
	ctrl.SetLogger(logr.Discard())
	env, err := envtest.Start(ctx, envtest.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(env.Stop()).To(Succeed()) }()
	op, err := envtest.NewOperator(env.Config, ctrl.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(op.Stop()).To(Succeed()) }()
	addChain(g, op)
	obj := &corev1.ConfigMap{}
	obj.Namespace, obj.Name = "default", "quiet"
	g.Expect(env.Client.Create(ctx, obj)).To(Succeed())
	g.Expect(op.Start(ctx)).To(Succeed())

	var steps, writes []time.Duration
	timed := func(into *[]time.Duration) (stop func()) {
		began := time.Now()
		return func() { *into = append(*into, time.Since(began)) }
	}
	for b.Loop() {
		stop := timed(&steps)
		activity, err := op.During(ctx, func() error {
			defer timed(&writes)()
			return editData(ctx, env.Client, obj)()
		})
		stop()
		g.Expect(activity, err).To(envtest.BeQuiet())
	}
	b.ReportMetric(medianMilliseconds(steps), "median-ms")
	b.ReportMetric(medianMilliseconds(writes), "write-median-ms")
}

func medianMilliseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
