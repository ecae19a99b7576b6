package reads_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/reads"
)

var _ = Describe("reads that bypass the cache", func() {
	secretKind := corev1.SchemeGroupVersion.WithKind("Secret")
	uncached := func(kind client.Object) func(*manager.Options) {
		return func(opts *manager.Options) {
			opts.Client.Cache = &client.CacheOptions{DisableFor: []client.Object{kind}}
		}
	}
	// firstResult returns the error of f's first call. The reconcile itself succeeds.
	firstResult := func(ctx context.Context, op *envtest.Operator, f widgetFunc) error {
		GinkgoHelper()
		results := make(chan error, 100)
		Expect(builder.ControllerManagedBy(op.Manager).For(&testapi.Widget{}, noStatus).WatchesReads().
			Complete(reconciler(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				results <- f(ctx, c, w)
				return nil
			}))).To(Succeed())
		Start(ctx, op)
		var first error
		Eventually(results).Should(Receive(&first))
		return first
	}

	Context("of a kind whose metadata informer cannot sync", func() {
		It("work under a transform that expects the kind's Go type", func(ctx SpecContext) {
			quota := &corev1.ResourceQuota{ObjectMeta: Meta("q")}
			Do(ctx, Create(quota))
			op := NewOperator(func(opts *manager.Options) {
				opts.Cache.ByObject = map[client.Object]cache.ByObject{quota: {Transform: func(in any) (any, error) {
					q, ok := in.(*corev1.ResourceQuota)
					if !ok {
						return nil, fmt.Errorf("expected a ResourceQuota, got %T", in)
					}
					q.ManagedFields = nil
					return q, nil
				}}}
			})
			Expect(firstResult(ctx, op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
				q := &corev1.ResourceQuota{}
				if err := c.Get(ctx, named("q"), q); err != nil {
					return err
				}
				return c.SubResource("status").Get(ctx, q, &corev1.ResourceQuota{})
			})).To(Succeed())
		})

		It("work under a default field selector that the kind does not support", func(ctx SpecContext) {
			op := NewOperator(uncached(&corev1.Node{}), func(opts *manager.Options) {
				opts.Cache.DefaultFieldSelector = fields.OneTermNotEqualSelector("metadata.namespace", "kube-system")
			})
			err := firstResult(ctx, op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
				return c.List(ctx, &corev1.NodeList{})
			})
			Expect(err).NotTo(HaveOccurred())
			Expect(Log.Lines("cannot be watched. Grant")).To(HaveLen(1))
		})
	})

	Context("through another cluster's instrumented client", func() {
		otherCluster := func(op *envtest.Operator, config *rest.Config) client.Client {
			instrumented := builder.Instrument(manager.Options{})
			other := Must(cluster.New(config, func(opts *cluster.Options) {
				opts.Scheme, opts.NewCache, opts.NewClient = testapi.Scheme(), instrumented.NewCache, instrumented.NewClient
			}))
			Expect(op.Manager.Add(other)).To(Succeed())
			return other.GetClient()
		}

		It("work for a kind that only that cluster has", func(ctx SpecContext) {
			kind, crd := LateKind()
			remote := Must(envtest.Start(ctx, envtest.Options{Scheme: testapi.Scheme(), CRDs: append(testapi.CRDs(), crd)}))
			DeferCleanup(remote.Stop)
			op := NewOperator()
			other := otherCluster(op, remote.Config)
			Expect(firstResult(ctx, op, func(ctx context.Context, _ client.Client, _ *testapi.Widget) error {
				return client.IgnoreNotFound(other.Get(ctx, named("a"), Unstructured(kind, "")))
			})).To(Succeed())
		})

		It("leave a Select on the manager's own cache narrow", func(ctx SpecContext) {
			op, secret := NewOperator(), Secret("s")
			Do(ctx, Create(secret))
			other := otherCluster(op, Env.Config)
			startTracking(ctx, op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
				if err := other.Get(ctx, named("remote"), &corev1.Secret{}); client.IgnoreNotFound(err) != nil {
					return err
				}
				_, err := reads.Select(ctx, c, named("s"), &corev1.Secret{}, func(s *corev1.Secret) string {
					return string(s.Data["key"])
				})
				return err
			})
			Expect(Step(ctx, op, Relabel(secret, "a", "b"))).To(envtest.BeQuiet())
		})
	})

	It("do not loop on a write outside a list by fields", func(ctx SpecContext) {
		var runs atomic.Int32
		op := NewOperator(uncached(&corev1.Event{}))
		startTracking(ctx, op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			ofPod := client.MatchingFields{"involvedObject.name": "pod"}
			if err := c.List(ctx, &corev1.EventList{}, client.InNamespace(Namespace), ofPod); err != nil {
				return err
			}
			if runs.Add(1) >= 20 { // Ends the loop, so that the operator settles.
				return nil
			}
			return c.Create(ctx, &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: Namespace, GenerateName: "synced-"},
				InvolvedObject: corev1.ObjectReference{Kind: "Widget", Namespace: Namespace, Name: w.Name},
			})
		})
		Expect(runs.Load()).To(BeEquivalentTo(1))
		Expect(Log.Lines("lists by a field")).To(HaveLen(1))
	})

	It("wake for an object whose CRD came after the read", func(ctx SpecContext) {
		kind, crd := LateKind()
		var found atomic.Bool
		startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			err := c.Get(ctx, named("a"), Unstructured(kind, ""))
			if found.Store(err == nil); meta.IsNoMatchError(err) {
				return nil
			}
			return err
		})
		Do(ctx, Install(crd), Create(Unstructured(kind, "a")))
		Eventually(found.Load).Should(BeTrue())
	})

	It("work while the watch fails, and wake when it has begun", func(ctx SpecContext) {
		var failing atomic.Bool
		failing.Store(true)
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if failing.Load() && strings.HasSuffix(r.URL.Path, "/secrets") {
				http.Error(rw, "broken", http.StatusInternalServerError)
				return
			}
			next.ServeHTTP(rw, r)
		})
		var found atomic.Bool
		startTracking(ctx, NewOperator(uncached(&corev1.Secret{})),
			func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				found.Store(getSecret(ctx, c, w) == nil)
				return nil
			})
		Do(ctx, Create(Secret("s")))
		failing.Store(false)
		Eventually(found.Load).Should(BeTrue())
	})

	It("wake a Select without a panic after a cached read of the kind's metadata", func(ctx SpecContext) {
		secret := Secret("s")
		Do(ctx, Create(secret))
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			other := &metav1.PartialObjectMetadata{}
			other.SetGroupVersionKind(secretKind)
			if err := c.Get(ctx, named("other"), other); client.IgnoreNotFound(err) != nil {
				return err
			}
			data := func(u *unstructured.Unstructured) string { return fmt.Sprint(u.Object["data"]) }
			_, err := reads.Select(ctx, c, named("s"), Unstructured(secretKind, ""), data)
			return err
		})
		Expect(Step(ctx, op, Rotate(secret))).To(RunTimes(1))
		Expect(Log.Lines("panic")).To(BeEmpty())
	})

	It("wake through a namespaced client from NewClient", func(ctx SpecContext) {
		secret := Secret("s")
		Do(ctx, Create(secret))
		op := NewOperator(uncached(&corev1.Secret{}), func(opts *manager.Options) {
			opts.NewClient = func(cfg *rest.Config, o client.Options) (client.Client, error) {
				return client.NewNamespacedClient(Must(client.New(cfg, o)), Namespace), nil
			}
		})
		startTracking(ctx, op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Get(ctx, client.ObjectKey{Name: "s"}, &corev1.Secret{})
		})
		Expect(Step(ctx, op, Rotate(secret))).To(RunTimes(1))
	})
})
