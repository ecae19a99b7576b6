package builder_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("a kind that cannot be listed holds up no other", func() {
	const patience = 10 * time.Second

	DescribeTable("when it is in the middle of an optional reference", func(ctx SpecContext, forbidden bool) {
		kind, crd := LateKind()
		op, secret, bySecretName := NewOperator(), Secret("s"), handlers.ByPath("spec.secretName")
		var asked atomic.Bool
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/things") {
				if asked.Store(true); forbidden {
					rw.WriteHeader(http.StatusForbidden)
					return
				}
			}
			next.ServeHTTP(rw, r)
		})
		Do(ctx, Create(secret), Create(Widget("direct", testapi.Spec{SecretName: "s"})))
		var runs tally
		ref := bySecretName.Or(handlers.ByPath("spec.value").Through(Unstructured(kind, ""), bySecretName))
		run(ctx, op, widgets(op).WatchesReferenced(secret, ref, builder.Optional()), &runs)
		Do(ctx, Install(crd))
		Eventually(asked.Load, patience).Should(BeTrue())
		before := runs.Load()
		Do(ctx, Rotate(secret))
		Eventually(runs.Load, patience).Should(BeNumerically(">", before), "the Widget names the Secret itself")
	},
		Entry("and arrives", false),
		Entry("and arrives without the right to list it", true),
	)

	DescribeTable("when it is an absent target, and discovery hangs", func(ctx SpecContext, ref handlers.Reference) {
		kind, _ := LateKind()
		op, w := NewOperator(), Widget("w", testapi.Spec{})
		Do(ctx, Create(w))
		var hanging atomic.Bool
		released := make(chan struct{})
		defer close(released)
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if hanging.Load() && (r.URL.Path == "/apis" || strings.Contains(r.URL.Path, "/apis/"+kind.Group)) {
				<-released
			}
			next.ServeHTTP(rw, r)
		})
		var runs tally
		run(ctx, op, widgets(op).WatchesReferenced(Unstructured(kind, ""), ref, builder.Optional()), &runs)
		before := runs.Load()
		hanging.Store(true)
		Do(ctx, Resize(w))
		Eventually(runs.Load, patience).Should(BeNumerically(">", before), "the Widget's own spec has changed")
	},
		Entry("by a path", handlers.ByPath("spec.value")),
		Entry("by a match", handlers.ByMatch(func(*testapi.Widget, *unstructured.Unstructured) bool { return false })),
	)

	DescribeTable("when its CRD has gone, and its informer is removed", func(ctx SpecContext, tracked bool) {
		kind, crd := LateKind()
		op := NewOperator(func(opts *manager.Options) { opts.Client.Cache = &client.CacheOptions{Unstructured: true} })
		Do(ctx, Install(crd), Create(Widget("reader", testapi.Spec{})))
		b := widgets(op)
		if tracked {
			b = b.WatchesReads()
		}
		var otherRan atomic.Bool
		run(ctx, op, b, onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			if thing := Unstructured(kind, "t"); w.Name == "reader" {
				_ = c.Get(ctx, KeyOf(thing), thing)
			} else {
				otherRan.Store(true)
			}
			return nil
		}))
		Do(ctx, Delete(crd))
		Eventually(func() []string { return Log.Lines("Failed to watch") }, patience).ShouldNot(BeEmpty())
		Expect(op.Manager.GetCache().RemoveInformer(ctx, Unstructured(kind, ""))).To(Succeed())
		Do(ctx, Create(Widget("other", testapi.Spec{})))
		Eventually(otherRan.Load, patience).Should(BeTrue(), "this Widget reads nothing of the kind")
	},
		Entry("without tracked reads", false),
		Entry("with tracked reads", true),
	)
})
