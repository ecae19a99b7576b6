package main

import (
	"context"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
	"github.com/quietwatch/quietwatch/explain"
)

var (
	env        *envtest.Environment
	restricted *rest.Config

	// Each spec's own, from start.
	op        *envtest.Operator
	api       cloud.Client
	namespace string
)

func TestBuckets(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	RunSpecs(t, "Buckets example")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter)))
	var err error
	env, err = envtest.Start(ctx, envtest.Options{Scheme: managerOptions().Scheme, CRDPaths: []string{"config/crd"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	// The operator may do only what its RBAC markers allow, so a missing verb fails a test.
	restricted, err = env.ConfigFor(ctx, "config/rbac/role.yaml")
	Expect(err).NotTo(HaveOccurred())
})

// start runs an operator with a namespace and a cloud of its own.
func start(ctx context.Context, mode string, faults cloud.Faults) {
	GinkgoHelper()
	server := httptest.NewServer(cloud.NewServer(faults))
	DeferCleanup(server.Close)
	api = cloud.Client{URL: server.URL, Timeout: time.Minute}

	var err error
	namespace, err = env.NewNamespace(ctx)
	Expect(err).NotTo(HaveOccurred())
	opts := managerOptions()
	opts.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	op, err = envtest.NewOperator(restricted, opts)
	Expect(err).NotTo(HaveOccurred())
	Expect(setUp(ctx, op.Manager, settings{cloudURL: server.URL, mode: mode, lag: time.Minute})).To(Succeed())
	Expect(op.Start(ctx)).To(Succeed())
	DeferCleanup(op.Stop)
	DeferCleanup(func() { Expect(explain.Diagnoses(op.Manager)).To(BeEmpty()) })
}

func newBucket(ctx context.Context, name string) *v1.Bucket {
	GinkgoHelper()
	bucket := &v1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	bucket.Spec.Versioning = true
	Expect(op.Create(ctx, bucket)).Error().To(Succeed())
	Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(bucket), bucket)).To(Succeed())
	return bucket
}

// synced returns the reason of the Synced condition.
func synced(ctx context.Context, bucket *v1.Bucket) string {
	GinkgoHelper()
	Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(bucket), bucket)).To(Succeed())
	condition := meta.FindStatusCondition(bucket.Status.Conditions, "Synced")
	Expect(condition).NotTo(BeNil())
	return condition.Reason
}
