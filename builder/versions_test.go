package builder_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("On every supported controller-runtime", func() {
	It("raw sources of different kinds have different names", func() {
		mgr, loose := NewOperator().Manager, &unstructured.Unstructured{}
		loose.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
		b := builder.ControllerManagedBy(mgr).Named("raw")
		for _, obj := range []client.Object{
			loose, object.Metadata(testapi.GroupVersion.WithKind("Widget")), &corev1.Secret{},
		} {
			b.WatchesRawSource(source.Kind(mgr.GetCache(), obj, &handler.EnqueueRequestForObject{}))
		}
		Expect(strings.Split(b.Describe(), "\n  ")).To(ContainElements(
			"WatchesRawSource *unstructured.Unstructured[v1 Secret]: untouched",
			"WatchesRawSource *v1.PartialObjectMetadata[test.quietwatch.dev/v1 Widget]: untouched",
			"WatchesRawSource *v1.Secret: untouched",
		))
	})

	It("an index on a running manager does not wait for its informer, and works once that has synced",
		func(ctx SpecContext) {
			slow := Must(Env.NewNamespace(ctx))
			op, listed := NewOperator(AlsoCaching(slow)), make(chan struct{})
			release := sync.OnceFunc(func() { close(listed) })
			defer release()
			Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if strings.HasSuffix(r.URL.Path, slow+"/widgets") {
					<-listed
				}
				next.ServeHTTP(rw, r)
			})
			Do(ctx, Create(Widget("w", testapi.Spec{SecretName: "s"})))
			Start(ctx, op)

			made := make(chan *handlers.Index[*testapi.Widget], 1)
			go func() {
				defer GinkgoRecover()
				made <- Must(handlers.NewIndex(op.Manager, &testapi.Widget{}, handlers.ByPath("spec.secretName")))
			}()
			var index *handlers.Index[*testapi.Widget]
			Eventually(made).Should(Receive(&index))

			By("giving up on a lookup while only one of the two namespaces has synced")
			brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
			defer cancel()
			Expect(index.Referrers(brief, Secret("s"))).Error().To(HaveOccurred())
			release()
			Expect(index.Referrers(ctx, Secret("s"))).To(ConsistOf(HaveField("Name", "w")))
			Expect(index.Referrers(ctx, Secret("other"))).To(BeEmpty())
		})
})
