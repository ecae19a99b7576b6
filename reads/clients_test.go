package reads_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/reads"
)

type ownCache struct{ cache.Cache }

var _ = Describe("tracked reads", func() {
	secretKind := corev1.SchemeGroupVersion.WithKind("Secret")
	getInto := func(empty client.Object) widgetFunc {
		return func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			obj := empty.DeepCopyObject().(client.Object)
			obj.GetObjectKind().SetGroupVersionKind(secretKind)
			return c.Get(ctx, named("s"), obj)
		}
	}
	listInto := func(empty client.ObjectList) widgetFunc {
		return func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			list := empty.DeepCopyObject().(client.ObjectList)
			list.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
			return c.List(ctx, list, client.InNamespace(Namespace))
		}
	}
	caching := func(options client.CacheOptions) func(*manager.Options) {
		return func(opts *manager.Options) { opts.Client.Cache = ptr.To(options) }
	}
	stock, loose := caching(client.CacheOptions{}), caching(client.CacheOptions{Unstructured: true})
	disabled := caching(client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}})

	DescribeTable("work", func(ctx SpecContext, read widgetFunc, configure func(*manager.Options)) {
		op, secret, far := startTracking(ctx, NewOperator(configure), read), Secret("s"), Secret("s")
		far.Namespace = Must(Env.NewNamespace(ctx))
		Expect(Step(ctx, op, Create(secret))).To(RunTimes(1))
		Expect(Step(ctx, op, Rotate(secret))).To(RunTimes(1))
		Expect(Step(ctx, op, Create(far))).To(envtest.BeQuiet())
		Expect(Log.Lines("bypassed")).To(BeEmpty())
	},
		Entry("for an unstructured Get", getInto(&unstructured.Unstructured{}), loose),
		Entry("for an unstructured List", listInto(&unstructured.UnstructuredList{}), loose),
		Entry("for a metadata-only Get", getInto(&metav1.PartialObjectMetadata{}), stock),
		Entry("for a metadata-only List", listInto(&metav1.PartialObjectMetadataList{}), stock),
		OnNewest(Entry("with read-your-writes", widgetFunc(getSecret), ReadYourWrites)),
		Entry("with a cache of all namespaces", widgetFunc(getSecret), func(opts *manager.Options) {
			opts.Cache.ByObject = map[client.Object]cache.ByObject{
				&corev1.Secret{}: {Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
			}
		}),
		Entry("with the user's own cache and client", widgetFunc(getSecret), func(opts *manager.Options) {
			opts.NewCache = func(cfg *rest.Config, o cache.Options) (cache.Cache, error) {
				return ownCache{Must(cache.New(cfg, o))}, nil
			}
			opts.NewClient = func(cfg *rest.Config, o client.Options) (client.Client, error) {
				return client.WithFieldOwner(Must(client.New(cfg, o)), "own"), nil
			}
		}),
	)

	getStatus := widgetFunc(func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
		return c.SubResource("status").Get(ctx, &corev1.ResourceQuota{ObjectMeta: Meta("s")}, &corev1.ResourceQuota{})
	})
	DescribeTable("cover what the client reads from the API server",
		func(ctx SpecContext, read widgetFunc, configure func(*manager.Options), empty client.Object) {
			op, target := startTracking(ctx, NewOperator(configure), read), empty.DeepCopyObject().(client.Object)
			target.SetNamespace(Namespace)
			target.SetName("s")
			Expect(Step(ctx, op, Create(target))).To(RunTimes(1))
			Expect(Step(ctx, op, Relabel(target, "a", "b"))).To(RunTimes(1))
			Expect(Step(ctx, op, Create(ConfigMap("s")))).To(envtest.BeQuiet())
			Expect(Step(ctx, op, Delete(target))).To(envtest.HaveReconciled("widget"))
			Expect(Log.Lines("Warning")).To(BeEmpty())
		},
		Entry("an unstructured object", getInto(&unstructured.Unstructured{}), stock, &corev1.Secret{}),
		Entry("an unstructured list", listInto(&unstructured.UnstructuredList{}), stock, &corev1.Secret{}),
		Entry("a DisableFor kind", widgetFunc(getSecret), disabled, &corev1.Secret{}),
		Entry("a subresource", getStatus, stock, &corev1.ResourceQuota{}),
	)

	It("do not miss a change right after the first read from the API server", func(ctx SpecContext) {
		op, found := NewOperator(disabled), make(chan bool, 10)
		var once sync.Once
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/secrets") {
				once.Do(func() { Do(ctx, Create(Secret("s"))) })
			}
			next.ServeHTTP(rw, r)
		})
		startTracking(ctx, op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			found <- getSecret(ctx, c, w) == nil
			return nil
		})
		Expect(found).To(Receive(BeTrue()))
	})

	It("start no watch for a read from the API server that is untracked", func(ctx SpecContext) {
		op := startTracking(ctx, NewOperator(disabled), func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			return getSecret(reads.Untracked(ctx), c, w)
		})
		Expect(Step(ctx, op, Create(Secret("s")))).To(envtest.BeQuiet())
		Expect(Log.Lines("Warning")).To(BeEmpty())
	})

	It("warn once, and still read, if the operator may not watch the kind", func(ctx SpecContext) {
		role := filepath.Join(GinkgoT().TempDir(), "role.yaml")
		Expect(os.WriteFile(role, []byte(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules:
- {apiGroups: [test.quietwatch.dev], resources: [widgets], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list]}
`), 0o600)).To(Succeed())
		opts := manager.Options{Scheme: testapi.Scheme()}
		opts.Cache.DefaultNamespaces = map[string]cache.Config{Namespace: {}}
		disabled(&opts)
		op := Must(envtest.NewOperator(Must(Env.ConfigFor(ctx, role)), builder.Instrument(opts)))
		DeferCleanup(op.Stop)
		Do(ctx, Create(Secret("s")))
		startTracking(ctx, op, getSecret)
		Expect(Step(ctx, op, Resize(w))).To(And(RunTimes(1), Not(envtest.HaveFailed())))
		Expect(Log.Lines("bypassed")).To(ConsistOf(And(ContainSubstring("Secret"), ContainSubstring("list and watch"))))
	})

	DescribeTable("warn of a ViaMetadata read that the watch does not cover",
		func(ctx SpecContext, read widgetFunc, configure func(*manager.Options)) {
			startTracking(ctx, NewOperator(configure), read, reads.ViaMetadata(&corev1.Secret{}))
			Expect(Log.Lines("goes beyond")).To(HaveLen(1))
		},
		Entry("in another namespace", widgetFunc(func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Get(ctx, client.ObjectKey{Namespace: "default", Name: "s"}, Secret(""))
		}), stock),
		Entry("in all namespaces", widgetFunc(func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.List(ctx, &corev1.SecretList{})
		}), disabled),
		Entry("behind a selector", widgetFunc(getSecret), func(opts *manager.Options) {
			mine := labels.SelectorFromSet(labels.Set{"mine": "yes"})
			opts.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: mine}}
		}),
	)

	It("hear the end of an object that a live read saw and the watch never did", func(ctx SpecContext) {
		op, secret, found := NewOperator(), Secret("s"), make(chan bool, 10)
		pokes := make(chan event.GenericEvent)
		noResync := builder.WithPredicates(predicate.GenerationChangedPredicate{}) // A relist would wake it by luck.
		Expect(builder.ControllerManagedBy(op.Manager).For(w, noResync).WatchesReads(reads.ViaMetadata(secret)).
			WatchesRawSource(source.Channel(pokes, &handler.EnqueueRequestForObject{})).
			Complete(reconciler(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				found <- getSecret(ctx, c, w) == nil
				return nil
			}))).To(Succeed())
		Start(ctx, op)
		Expect(<-found).To(BeFalse())
		Step(ctx, op, func(ctx context.Context) error {
			defer Proxy.HoldWatches()()
			defer Proxy.ExpireWatches()
			Do(ctx, Create(secret))
			pokes <- event.GenericEvent{Object: w}
			Expect(<-found).To(BeTrue())
			return Delete(secret)(ctx)
		})
		Expect(found).To(Receive(BeFalse()))
	})

	DescribeTable("cache no Secret data ViaMetadata", func(ctx SpecContext, configure func(*manager.Options)) {
		var whole, metadata atomic.Int32
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/secrets") && r.URL.Query().Has("watch") {
				if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
					metadata.Add(1)
				} else {
					whole.Add(1)
				}
			}
			next.ServeHTTP(rw, r)
		})
		var last atomic.Value
		op, secret := NewOperator(configure), Secret("s")
		startTracking(ctx, op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			data, err := reads.Select(ctx, c, named("s"), &corev1.Secret{}, func(s *corev1.Secret) string {
				return string(s.Data["key"])
			})
			last.Store(data)
			return err
		}, reads.ViaMetadata(&corev1.Secret{}))
		Expect(Step(ctx, op, Create(secret))).To(RunTimes(1))
		Expect(Step(ctx, op, Rotate(secret))).To(RunTimes(1))
		Expect(Step(ctx, op, Create(Secret("unread")))).To(envtest.BeQuiet())
		Expect(last.Load()).To(Equal("x"))
		Expect([]int32{whole.Load(), metadata.Load()}).To(Equal([]int32{0, 2}), "a trial watch, and the informer's")
		Expect(Log.Lines("Warning")).To(BeEmpty())
	},
		Entry("with DisableFor", disabled),
		Entry("without", stock),
	)

	It("start no informer that the cache's options forbid", func(ctx SpecContext) {
		var got atomic.Value
		startTracking(ctx, NewOperator(func(opts *manager.Options) { opts.Cache.ReaderFailOnMissingInformer = true }),
			func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				got.Store(getSecret(ctx, c, w))
				return nil
			})
		Expect(got.Load()).To(MatchError(ContainSubstring("is not cached")))
	})

	It("wake when the CRD of a kind that was asked for arrives", func(ctx SpecContext) {
		crd := testapi.CRDs()[0]
		crd.Spec.Group, crd.Name = "late.example", crd.Spec.Names.Plural+".late.example"
		var served atomic.Bool
		startTracking(ctx, NewOperator(loose), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			obj := &unstructured.Unstructured{}
			obj.SetAPIVersion("late.example/v1")
			obj.SetKind(crd.Spec.Names.Kind)
			served.Store(!meta.IsNoMatchError(c.Get(ctx, named("a"), obj)))
			return nil
		})
		Expect(served.Load()).To(BeFalse())
		Must(upstream.InstallCRDs(Env.Config, upstream.CRDInstallOptions{CRDs: append(testapi.CRDs()[:0], crd)}))
		Eventually(served.Load).Should(BeTrue())
	})
})
