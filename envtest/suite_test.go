package envtest_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testproxy"
)

// Each spec has its own namespace, and its own proxy for the operator.
var (
	env       *envtest.Environment
	proxy     *testproxy.Proxy
	namespace string
)

func TestEnvtest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "envtest")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter)))
	env = must(envtest.Start(ctx, envtest.Options{}))
	DeferCleanup(env.Stop)
})

var _ = BeforeEach(func(ctx SpecContext) {
	namespace = must(env.NewNamespace(ctx))
	proxy = must(testproxy.Start(env.Config))
	DeferCleanup(proxy.Close)
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var idle = reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, nil
})

func nothing() error { return nil }

// newOperator caches only the spec's namespace, unless opts names others.
func newOperator(opts ctrl.Options) *envtest.Operator {
	GinkgoHelper()
	if opts.Cache.DefaultNamespaces == nil {
		opts.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	op := must(envtest.NewOperator(proxy.Config, opts))
	DeferCleanup(op.Stop)
	return op
}

// forConfigMaps begins a controller named "maps".
func forConfigMaps(op *envtest.Operator) *ctrl.Builder {
	return ctrl.NewControllerManagedBy(op.Manager).Named("maps").For(&corev1.ConfigMap{})
}

func startWith(ctx context.Context, opts ctrl.Options, reconciler reconcile.Func) *envtest.Operator {
	GinkgoHelper()
	op := newOperator(opts)
	Expect(forConfigMaps(op).Complete(reconciler)).To(Succeed())
	Expect(op.Start(within(ctx, patience))).To(Succeed())
	return op
}

// patience turns a step that would hang into an error that says why.
const patience = 30 * time.Second

func within(ctx context.Context, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(ctx, limit)
	DeferCleanup(cancel)
	return ctx
}

// step runs the acts, in order, in one During.
func step(ctx context.Context, op *envtest.Operator, acts ...func() error) envtest.Activity {
	GinkgoHelper()
	return must(op.During(within(ctx, patience), func() error {
		for _, act := range acts {
			if err := act(); err != nil {
				return err
			}
		}
		return nil
	}))
}

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func create(ctx context.Context, obj client.Object) func() error {
	return func() error { return env.Client.Create(ctx, obj) }
}

func remove(ctx context.Context, obj client.Object) func() error {
	return func() error { return env.Client.Delete(ctx, obj) }
}

func label(ctx context.Context, obj client.Object, value string) func() error {
	return func() error {
		obj.SetLabels(map[string]string{"state": value})
		return env.Client.Update(ctx, obj)
	}
}
