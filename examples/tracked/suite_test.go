package main

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
)

var (
	env *envtest.Environment
	op  *envtest.Operator
)

func TestTracked(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Tracked example")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter)))
	opts := managerOptions()

	var err error
	env, err = envtest.Start(ctx, envtest.Options{Scheme: opts.Scheme, CRDPaths: []string{"config/crd"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	komega.SetClient(env.Client)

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
