package envtest_test

import (
	"fmt"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// BenchmarkAudit audits 50 flags, each of which wakes a controller that rewrites its child.
func BenchmarkAudit(b *testing.B) {
	g, ctx := NewWithT(b), b.Context()
	ctrl.SetLogger(logr.Discard())
	env, err := envtest.Start(ctx, envtest.Options{Scheme: testapi.Scheme(), CRDs: testapi.CRDs()})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(env.Stop()).To(Succeed()) }()
	op, err := envtest.NewOperator(env.Config, ctrl.Options{Scheme: testapi.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(op.Stop()).To(Succeed()) }()
	flags := ofWidget(func(w *testapi.Widget) string { return fmt.Sprint(w.Spec.Flags) })
	g.Expect(ctrl.NewControllerManagedBy(op.Manager).For(&testapi.Widget{}).Owns(&corev1.ConfigMap{}).
		Complete(publish(op, "flags", flags))).To(Succeed())

	widget := &testapi.Widget{Spec: testapi.Spec{Flags: map[string]string{}}}
	widget.Namespace, widget.Name = "default", "main"
	for i := range 50 {
		widget.Spec.Flags[fmt.Sprint("flag", i)] = "on"
	}
	g.Expect(env.Client.Create(ctx, widget)).To(Succeed())
	g.Expect(op.Start(ctx)).To(Succeed())

	for b.Loop() {
		report, err := op.Audit(ctx, widget)
		g.Expect(report, err).To(envtest.MissNothing())
		b.ReportMetric(float64(report.Tried), "edits")
	}
}
