package envtest_test

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quietwatch/quietwatch/envtest"
)

const lag = 200 * time.Millisecond

func unstructuredOf(gvk schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	return obj
}

var _ = Describe("With late watches, During settles", func() {
	startLate := func(ctx context.Context, opts cache.Options) *envtest.Operator {
		op := startWith(ctx, ctrl.Options{Cache: opts}, idle)
		proxy.DelayWatches(lag)
		return op
	}

	It("a cache of several namespaces", func(ctx SpecContext) {
		second, outside := configMap("second"), configMap("outside")
		second.Namespace, outside.Namespace = must(env.NewNamespace(ctx)), must(env.NewNamespace(ctx))
		op := startLate(ctx, cache.Options{
			DefaultNamespaces: map[string]cache.Config{namespace: {}, second.Namespace: {}},
		})

		Expect(step(ctx, op, create(ctx, second), create(ctx, configMap("first")))).
			To(envtest.HaveReconciled("maps", key("first"), client.ObjectKeyFromObject(second)))
		Expect(step(ctx, op, create(ctx, outside))).To(envtest.BeQuiet())
	})

	It("a cache with a selector, which an object enters and leaves", func(ctx SpecContext) {
		op := startLate(ctx, cache.Options{DefaultLabelSelector: labels.SelectorFromSet(labels.Set{"state": "in"})})

		obj := configMap("a")
		Expect(step(ctx, op, create(ctx, obj))).To(envtest.BeQuiet())
		Expect(step(ctx, op, label(ctx, obj, "in"), label(ctx, obj, "out"))).To(envtest.HaveReconciled("maps"))
		Expect(step(ctx, op, remove(ctx, obj))).To(envtest.BeQuiet())
	})

	It("a cache with a transform", func(ctx SpecContext) {
		op := startLate(ctx, cache.Options{DefaultTransform: cache.TransformStripManagedFields()})

		obj := configMap("a")
		Expect(step(ctx, op, create(ctx, obj), label(ctx, obj, "new"))).To(envtest.HaveReconciled("maps", key("a")))
		Expect(op.Manager.GetClient().Get(ctx, key("a"), obj)).To(Succeed())
		Expect(obj.Labels).To(HaveKeyWithValue("state", "new"))
		Expect(obj.ManagedFields).To(BeEmpty())
	})

	DescribeTable("the user's own NewInformer, which adds", func(ctx SpecContext, narrow func(*metav1.ListOptions)) {
		proxy.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return sharding{next} })
		var made atomic.Int32
		op := startLate(ctx, cache.Options{NewInformer: func(
			lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers,
		) toolscache.SharedIndexInformer {
			made.Add(1)
			source := toolscache.ToListerWatcherWithContext(lw)
			return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
				ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
					narrow(&opts)
					return source.ListWithContext(ctx, opts)
				},
				WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
					narrow(&opts)
					return source.WatchWithContext(ctx, opts)
				},
			}, obj, resync, indexers)
		}})

		obj := configMap("a")
		Expect(made.Load()).To(BeEquivalentTo(1))
		Expect(step(ctx, op, create(ctx, obj))).To(envtest.BeQuiet())
		Expect(step(ctx, op, label(ctx, obj, "new"))).To(envtest.HaveReconciled("maps", key("a")))
	},
		Entry("a label selector", func(opts *metav1.ListOptions) { opts.LabelSelector = "state" }),
		Entry("a selector of another sort", func(opts *metav1.ListOptions) { opts.TimeoutSeconds = ptr.To[int64](shard) }),
	)

	It("typed, unstructured and metadata-only informers of one kind", func(ctx SpecContext) {
		op := newOperator(ctrl.Options{})
		named := func(name string) *ctrl.Builder { return ctrl.NewControllerManagedBy(op.Manager).Named(name) }
		kind := corev1.SchemeGroupVersion.WithKind("ConfigMap")
		Expect(forConfigMaps(op).Complete(idle)).To(Succeed())
		Expect(named("unstructured").For(unstructuredOf(kind)).Complete(idle)).To(Succeed())
		Expect(named("metadata").For(&corev1.ConfigMap{}, builder.OnlyMetadata).Complete(idle)).To(Succeed())
		Expect(op.Start(ctx)).To(Succeed())
		proxy.DelayWatches(lag)

		brief := configMap("brief")
		Expect(step(ctx, op, create(ctx, brief), remove(ctx, brief))).To(And(
			envtest.HaveReconciled("maps", key("brief")),
			envtest.HaveReconciled("unstructured", key("brief")),
			envtest.HaveReconciled("metadata", key("brief")),
		))
	})

	DescribeTable("a kind whose CRD is removed", func(ctx SpecContext, alone bool) {
		crd := &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: "widgets.example.com"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "example.com",
				Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: "v1", Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{
						OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"},
					},
				}},
			},
		}
		crds := upstream.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}}
		must(upstream.InstallCRDs(env.Config, crds))
		widget := unstructuredOf(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"})
		op := newOperator(ctrl.Options{})
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(widget.DeepCopy()).Complete(idle)).To(Succeed())
		if !alone {
			Expect(forConfigMaps(op).Complete(idle)).To(Succeed())
		}
		Expect(op.Start(ctx)).To(Succeed())
		widget.SetNamespace(namespace)
		widget.SetName("a")
		Expect(step(ctx, op, create(ctx, widget))).To(envtest.HaveReconciled("widget", key("a")))
		proxy.DelayWatches(time.Second)

		Expect(step(ctx, op, func() error {
			Expect(upstream.UninstallCRDs(env.Config, crds)).To(Succeed())
			Eventually(env.Client.List).WithArguments(ctx, &unstructured.UnstructuredList{Object: widget.Object}).
				Within(patience).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
			return nil
		})).To(envtest.HaveReconciled("widget", key("a")))
		Expect(step(ctx, op, create(ctx, secret("other")))).To(envtest.BeQuiet())
	},
		Entry("alone in the cache", true),
		Entry("beside another kind", false),
	)
})

// shard stands for a shard selector, which only newer servers and clients have.
const shard = 4242

// sharding makes a server treat that timeout as a selector.
type sharding struct{ next http.RoundTripper }

func (s sharding) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Get("timeoutSeconds") == strconv.Itoa(shard) {
		r = r.Clone(r.Context())
		r.URL.RawQuery += "&labelSelector=state"
	}
	return s.next.RoundTrip(r)
}
