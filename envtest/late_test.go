package envtest_test

import (
	"context"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/envtest"
)

// slowCache is late to hand an informer over, as a cache is when it must first discover the kind.
type slowCache struct{ cache.Cache }

func (c slowCache) GetInformer(
	ctx context.Context, obj client.Object, opts ...cache.InformerGetOption,
) (cache.Informer, error) {
	time.Sleep(lag)
	return c.Cache.GetInformer(ctx, obj, opts...)
}

var _ = Describe("After Start, During follows", func() {
	It("a new controller, on an informer whose last event was a deletion", func(ctx SpecContext) {
		op := startWith(ctx, ctrl.Options{}, idle)
		brief := configMap("brief")
		step(ctx, op, create(ctx, configMap("a")), create(ctx, brief), remove(ctx, brief))

		Expect(step(ctx, op, func() error {
			return forConfigMaps(op).Named("late").Complete(idle)
		}).Reconciles).To(Equal([]envtest.Reconcile{{Controller: "late", Key: key("a")}}))
	})

	It("a watch that a reconcile adds", func(ctx SpecContext) {
		Expect(create(ctx, secret("found"))()).To(Succeed())
		op := newOperator(ctrl.Options{})
		var watcher interface{ Watch(source.Source) error }
		watcher = must(forConfigMaps(op).Build(reconcile.Func(
			func(_ context.Context, req reconcile.Request) (ctrl.Result, error) {
				if req.Name != "watch" {
					return ctrl.Result{}, nil
				}
				return ctrl.Result{}, watcher.Watch(source.Kind[client.Object](
					slowCache{op.Manager.GetCache()}, &corev1.Secret{}, &handler.EnqueueRequestForObject{}))
			})))
		Expect(op.Start(ctx)).To(Succeed())

		Expect(step(ctx, op, create(ctx, configMap("watch")))).To(envtest.HaveReconciled("maps", key("found")))
	})

	It("an informer with a slow first list, and its removal", func(ctx SpecContext) {
		Expect(create(ctx, secret("found"))()).To(Succeed())
		op := startWith(ctx, ctrl.Options{}, idle)
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/secrets") {
				time.Sleep(lag)
			}
			next.ServeHTTP(w, r)
		})

		added := make(chan any, 2)
		step(ctx, op, func() error {
			informer := must(op.Manager.GetCache().GetInformer(ctx, &corev1.Secret{}, cache.BlockUntilSynced(false)))
			_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
				AddFunc: func(obj any) { added <- obj },
			})
			return err
		})
		Expect(added).To(Receive(HaveField("Name", "found")))

		removeInformer := func() error { return op.Manager.GetCache().RemoveInformer(ctx, &corev1.Secret{}) }
		Expect(step(ctx, op, removeInformer)).To(envtest.BeQuiet())
		Expect(step(ctx, op, create(ctx, secret("unseen")))).To(envtest.BeQuiet())
		Expect(added).NotTo(Receive())
	})

	It("the removal of a handler", func(ctx SpecContext) {
		op := startWith(ctx, ctrl.Options{}, idle)
		informer := must(op.Manager.GetCache().GetInformer(ctx, &corev1.ConfigMap{}))
		registration := must(informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{}))
		Expect(informer.RemoveEventHandler(registration)).To(Succeed())

		Expect(step(ctx, op, create(ctx, configMap("a")))).To(envtest.HaveReconciled("maps", key("a")))
	})
})
