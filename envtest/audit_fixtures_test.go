package envtest_test

import (
	"context"
	"fmt"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// marker is a value that must reach no report and no error.
const marker = "hunter-two"

var widgetClient = sync.OnceValue(func() client.Client {
	must(upstream.InstallCRDs(env.Config, upstream.CRDInstallOptions{CRDs: testapi.CRDs()}))
	return must(client.New(env.Config, client.Options{Scheme: testapi.Scheme()}))
})

func newWidget(ctx context.Context, spec testapi.Spec) *testapi.Widget {
	GinkgoHelper()
	w := &testapi.Widget{Spec: spec}
	w.Namespace, w.Name, w.Labels = namespace, "main", map[string]string{"team": marker}
	Expect(widgetClient().Create(ctx, w)).To(Succeed())
	w.Status.Phase = "Running"
	Expect(widgetClient().Status().Update(ctx, w)).To(Succeed())
	return w
}

func newWidgetOperator() *envtest.Operator {
	return newOperator(ctrl.Options{Scheme: testapi.Scheme()})
}

func login(ctx context.Context, name string) *corev1.Secret {
	GinkgoHelper()
	obj := secret(name)
	obj.Data = map[string][]byte{"token": []byte(marker)}
	Expect(env.Client.Create(ctx, obj)).To(Succeed())
	return obj
}

type view func(context.Context, client.Reader, *testapi.Widget) string

func ofWidget(read func(*testapi.Widget) string) view {
	return func(_ context.Context, _ client.Reader, w *testapi.Widget) string { return read(w) }
}

func onWidget(op *envtest.Operator, act func(context.Context, client.Client, *testapi.Widget) error) reconcile.Func {
	return func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		w := &testapi.Widget{}
		if err := op.Manager.GetClient().Get(ctx, req.NamespacedName, w); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		return ctrl.Result{}, act(ctx, op.Manager.GetClient(), w)
	}
}

// publish keeps a view of the Widget in a ConfigMap that it owns.
func publish(op *envtest.Operator, name string, read view) reconcile.Func {
	return onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
		out := &corev1.ConfigMap{ObjectMeta: ctrl.ObjectMeta{Namespace: w.Namespace, Name: name}}
		_, err := ctrl.CreateOrUpdate(ctx, c, out, func() error {
			out.Data = map[string]string{"view": read(ctx, c, w)}
			return ctrl.SetControllerReference(w, out, c.Scheme())
		})
		return err
	})
}

func audit(ctx context.Context, op *envtest.Operator, objects ...client.Object) envtest.Report {
	GinkgoHelper()
	return must(op.Audit(within(ctx, 2*patience), objects...))
}

func lines(findings []envtest.Finding) (texts []string) {
	for _, f := range findings {
		texts = append(texts, fmt.Sprint(f.Controller, " ", f.Kind.Kind, " ", f.Object.Name, " ", f.Path))
	}
	return texts
}

// missed returns the edits that did not wake a request.
func missed(report envtest.Report) (edits []envtest.Finding) {
	for _, p := range report.Problems {
		if p.Reason == envtest.ReasonMissed {
			edits = append(edits, p.Edits...)
		}
	}
	return edits
}
