package main

import (
	"errors"
	"os"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
	"github.com/quietwatch/quietwatch/examples/moved/site"
)

func TestTheSampleSite(t *testing.T) {
	g, ctx, opts := NewWithT(t), t.Context(), managerOptions()
	ctrl.SetLogger(logr.Discard())
	env, err := envtest.Start(ctx, envtest.Options{Scheme: opts.Scheme, CRDPaths: []string{"config/crd"}})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })
	op, err := envtest.NewOperator(env.Config, opts)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(op.Stop()).To(Succeed()) })
	g.Expect(setUp(op.Manager)).To(Succeed())
	g.Expect(op.Start(ctx)).To(Succeed())

	sample, key := &v1.Site{}, client.ObjectKey{Namespace: "default", Name: "shop"}
	manifest, err := os.ReadFile("config/sample.yaml")
	g.Expect(errors.Join(err, yaml.UnmarshalStrict(manifest, sample))).To(Succeed())
	sample.Namespace = key.Namespace
	status := func() (v1.SiteStatus, error) {
		err := env.Client.Get(ctx, key, sample)
		return sample.Status, err
	}

	t.Log("It steps through its phases by its own status writes, with no conflict.")
	g.Expect(op.During(ctx, func() error { return env.Client.Create(ctx, sample) })).
		To(HaveField("Reconciles", HaveEach(HaveField("Err", BeNil()))))
	g.Expect(status()).To(HaveField("Phase", v1.Provisioning))

	t.Log("It follows its Pods.")
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "server", Image: "nginx"}}}}
	pod.Namespace, pod.Name, pod.Labels = key.Namespace, "shop-0", map[string]string{site.Label: key.Name}
	g.Expect(env.Client.Create(ctx, pod)).To(Succeed())
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	g.Expect(op.During(ctx, func() error { return env.Client.Status().Update(ctx, pod) })).To(envtest.HaveWritten())
	g.Expect(status()).To(Equal(v1.SiteStatus{Phase: v1.Serving, ReadyPods: 1, ObservedGeneration: 1}))

	t.Log("Once it has settled, a reconcile sends no write.")
	pod.Status.Message = "nothing that the reconciler reads"
	g.Expect(op.During(ctx, func() error { return env.Client.Status().Update(ctx, pod) })).
		To(And(envtest.HaveReconciled("site", key), Not(envtest.HaveWritten())))

	t.Log("It still repairs a child.")
	page := &corev1.ConfigMap{}
	g.Expect(env.Client.Get(ctx, key, page)).To(Succeed())
	page.Data["index.html"] = "defaced"
	g.Expect(op.During(ctx, func() error { return env.Client.Update(ctx, page) })).To(envtest.HaveWritten())
	g.Expect(env.Client.Get(ctx, key, page)).To(Succeed())
	g.Expect(page.Data).To(HaveKeyWithValue("index.html", sample.Spec.Page))
}
