package main

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
)

var (
	env *envtest.Environment
	op  *envtest.Operator
)

func TestFlags(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Flags example")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter)))
	opts := managerOptions()

	var err error
	env, err = envtest.Start(ctx, envtest.Options{Scheme: opts.Scheme, CRDPaths: []string{"config/crd"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	Expect(env.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())

	// The operator may do only what its RBAC markers allow, so a missing verb fails a test.
	restricted, err := env.ConfigFor(ctx, "config/rbac/role.yaml")
	Expect(err).NotTo(HaveOccurred())
	op, err = envtest.NewOperator(restricted, opts)
	Expect(err).NotTo(HaveOccurred())
	Expect(setUp(op.Manager)).To(Succeed())
	Expect(op.Start(ctx)).To(Succeed())
	DeferCleanup(op.Stop)
	DeferCleanup(func() { Expect(explain.Diagnoses(op.Manager)).To(BeEmpty()) })
})

// during returns the reconciles that act caused.
func during(ctx context.Context, act func() error) envtest.Activity {
	GinkgoHelper()
	runs, err := op.During(ctx, act)
	Expect(err).NotTo(HaveOccurred())
	return runs
}

func create(ctx context.Context, obj client.Object) envtest.Activity {
	GinkgoHelper()
	return during(ctx, func() error { return env.Client.Create(ctx, obj) })
}

func remove(ctx context.Context, obj client.Object) envtest.Activity {
	GinkgoHelper()
	return during(ctx, func() error { return env.Client.Delete(ctx, obj) })
}

// edit reads obj again, lets change alter it, and writes it.
func edit(ctx context.Context, obj client.Object, change func()) envtest.Activity {
	GinkgoHelper()
	refresh(ctx, obj)
	change()
	return during(ctx, func() error { return env.Client.Update(ctx, obj) })
}

func editStatus(ctx context.Context, obj client.Object, change func()) envtest.Activity {
	GinkgoHelper()
	refresh(ctx, obj)
	change()
	return during(ctx, func() error { return env.Client.Status().Update(ctx, obj) })
}

func refresh[T client.Object](ctx context.Context, obj T) T {
	GinkgoHelper()
	Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
	return obj
}
