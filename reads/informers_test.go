package reads_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/reads"
)

type slowWriter struct {
	http.ResponseWriter
	wait func()
}

func (w slowWriter) Write(data []byte) (int, error) {
	w.wait()
	return w.ResponseWriter.Write(data)
}

func (w slowWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

var _ = Describe("tracked reads", func() {
	cachingUnstructured := func(opts *manager.Options) { opts.Client.Cache = &client.CacheOptions{Unstructured: true} }

	It("wake when a second informer of the For kind catches up with the request's object", func(ctx SpecContext) {
		var seen atomic.Int64
		var watches atomic.Int32
		var behind atomic.Bool
		op, read := NewOperator(cachingUnstructured), make(chan struct{}, 10)
		// The second watch is the unstructured one. It stays behind until the reconcile has read from it.
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Query().Has("watch") && watches.Add(1) == 2 {
				rw = slowWriter{rw, func() {
					if behind.Swap(false) {
						<-read
					}
				}}
			}
			next.ServeHTTP(rw, r)
		})
		startTracking(ctx, op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			own := Unstructured(testapi.GroupVersion.WithKind("Widget"), "w")
			err := c.Get(ctx, KeyOf(own), own)
			size, _, _ := unstructured.NestedInt64(own.Object, "spec", "size")
			seen.Store(size)
			read <- struct{}{}
			return err
		})
		<-read
		behind.Store(true)
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(2))
		Expect(seen.Load()).To(Equal(w.Spec.Size))
		Expect(Step(ctx, op, Beat(w))).To(envtest.BeQuiet(), "the For rule still governs it")
	})

	It("go on after RemoveInformer", func(ctx SpecContext) {
		secret := Secret("s")
		op := startTracking(ctx, NewOperator(), getSecret)
		remove := func(ctx context.Context) error { return op.Manager.GetCache().RemoveInformer(ctx, secret) }
		Expect(Step(ctx, op, remove)).To(WakeOnly("widget", w))
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", w))

		By("waking nobody if nobody depends on the kind")
		Step(ctx, op, Delete(w))
		Expect(Step(ctx, op, remove)).To(envtest.BeQuiet())
		later := Widget("later", testapi.Spec{SecretName: "s"})
		Step(ctx, op, Create(later))
		Expect(Step(ctx, op, Rotate(secret))).To(WakeOnly("widget", later))
	})

	It("do not start a removed informer again for an object that is gone", func(ctx SpecContext) {
		op := NewOperator()
		Expect(builder.ControllerManagedBy(op.Manager).For(w).WatchesReads().Complete(
			reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				return reconcile.Result{}, client.IgnoreNotFound(op.Manager.GetClient().Get(ctx, named("s"), Secret("")))
			}))).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Delete(w))
		Expect(Step(ctx, op, func(ctx context.Context) error {
			return op.Manager.GetCache().RemoveInformer(ctx, Secret(""))
		})).To(envtest.BeQuiet())
	})

	It("do not wake the request that removed the informer", func(ctx SpecContext) {
		op := NewOperator()
		startTracking(ctx, op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			return errors.Join(client.IgnoreNotFound(getSecret(ctx, c, w)),
				op.Manager.GetCache().RemoveInformer(ctx, Secret("")))
		})
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(1))
	})

	It("work for a Go type that is registered under two kinds", func(ctx SpecContext) {
		kind, crd := LateKind()
		Do(ctx, Install(crd))
		op := NewOperator(func(opts *manager.Options) {
			opts.Scheme.AddKnownTypeWithName(kind, &testapi.Gadget{})
			opts.Scheme.AddKnownTypeWithName(kind.GroupVersion().WithKind("ThingList"), &testapi.GadgetList{})
			metav1.AddToGroupVersion(opts.Scheme, kind.GroupVersion())
		})
		startTracking(ctx, op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			var errs error
			kinds := map[string]schema.GroupVersionKind{"thing": kind, "gadget": testapi.GroupVersion.WithKind("Gadget")}
			for name, kind := range kinds {
				obj := &testapi.Gadget{}
				obj.SetGroupVersionKind(kind)
				errs = errors.Join(errs, client.IgnoreNotFound(c.Get(ctx, named(name), obj)))
			}
			return errs
		})
		Expect(Step(ctx, op, Create(Unstructured(kind, "thing")))).To(RunTimes(1))
		Expect(Step(ctx, op, Create(&testapi.Gadget{ObjectMeta: Meta("gadget")}))).To(RunTimes(1))
		Expect(Step(ctx, op, Create(Unstructured(kind, "gadget")))).To(envtest.BeQuiet())
	})

	Describe("of a kind that is absent", func() {
		var kind schema.GroupVersionKind
		var crd *apiextensionsv1.CustomResourceDefinition
		var served atomic.Bool
		BeforeEach(func() { kind, crd = LateKind() })
		list := func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			things := &unstructured.UnstructuredList{}
			things.SetGroupVersionKind(kind.GroupVersion().WithKind("ThingList"))
			served.Store(c.List(ctx, things, client.InNamespace(Namespace)) == nil)
			return nil
		}

		DescribeTable("keep to their namespace once it has arrived", func(ctx SpecContext, option func(*manager.Options)) {
			far := Unstructured(kind, "far")
			far.SetNamespace(Must(Env.NewNamespace(ctx)))
			op := startTracking(ctx, NewOperator(cachingUnstructured, AlsoCaching(far.GetNamespace()), option), list)
			Do(ctx, Install(crd))
			Eventually(served.Load).Should(BeTrue())
			Expect(Step(ctx, op, Create(far))).To(envtest.BeQuiet())
			Expect(Step(ctx, op, Create(Unstructured(kind, "near")))).To(WakeOnly("widget", w))
		},
			Entry("by default", func(*manager.Options) {}),
			OnNewest(Entry("beside upstream's read-your-writes option", func(opts *manager.Options) {
				ReadYourWrites(opts)
				opts.Client.Cache.Unstructured = true
			})),
		)

		It("stop asking for it when no request depends on it, and start again", func(ctx SpecContext) {
			op := startTracking(ctx, NewOperator(cachingUnstructured), list)
			polling := func() string { return fmt.Sprint(goleak.Find()) }
			Expect(polling()).To(ContainSubstring("awaitKind"))
			Step(ctx, op, Delete(w))
			Eventually(polling).ShouldNot(ContainSubstring("awaitKind"))
			Step(ctx, op, Create(Widget("later", testapi.Spec{})))
			Do(ctx, Install(crd))
			Eventually(served.Load).Should(BeTrue())
		})
	})

	Describe("via metadata", func() {
		It("hear of a label that came and went while the watch was cut", func(ctx SpecContext) {
			op, secret, listed := NewOperator(), Secret("s"), make(chan int, 10)
			Do(ctx, Create(secret))
			pokes := make(chan event.GenericEvent)
			noResync := builder.WithPredicates(predicate.GenerationChangedPredicate{}) // A relist would wake it by luck.
			Expect(builder.ControllerManagedBy(op.Manager).For(w, noResync).WatchesReads(reads.ViaMetadata(secret)).
				WatchesRawSource(source.Channel(pokes, &handler.EnqueueRequestForObject{})).
				Complete(reconciler(op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
					var list corev1.SecretList
					err := c.List(ctx, &list, client.InNamespace(Namespace), client.MatchingLabels{"trusted": "yes"})
					listed <- len(list.Items)
					return err
				}))).To(Succeed())
			Start(ctx, op)
			Expect(<-listed).To(BeZero())
			Step(ctx, op, func(ctx context.Context) error {
				defer Proxy.HoldWatches()()
				defer Proxy.ExpireWatches()
				Do(ctx, Relabel(secret, "trusted", "yes"))
				pokes <- event.GenericEvent{Object: w}
				Expect(<-listed).To(Equal(1))
				return Relabel(secret, "trusted", "no")(ctx)
			})
			Expect(listed).To(Receive(BeZero()))
			Expect(Step(ctx, op, Rotate(secret))).To(envtest.BeQuiet())
		})

		It("say why a field index of the cache cannot be used", func(ctx SpecContext) {
			failure := make(chan error, 1)
			startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
				failure <- c.List(ctx, &corev1.SecretList{}, client.InNamespace(Namespace), client.MatchingFields{"owner": "w"})
				return nil
			}, reads.ViaMetadata(&corev1.Secret{}))
			Expect(failure).To(Receive(MatchError(MatchRegexp("ViaMetadata lists Secret.*field indexes.*owner"))))
		})
	})

	DescribeTable("hear a list", func(ctx SpecContext, selector string, outside, inside map[string]string) {
		op := startTracking(ctx, NewOperator(), func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.List(ctx, &corev1.SecretList{}, client.MatchingLabelsSelector{Selector: Must(labels.Parse(selector))})
		})
		secret := Secret("s")
		secret.Labels = outside
		Expect(Step(ctx, op, Create(secret))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Edit(secret, func() { secret.Labels = inside }))).To(RunTimes(1))
		Expect(Step(ctx, op, Edit(secret, func() { secret.Labels = outside }))).To(RunTimes(1))
	},
		Entry("by one of several values", "app in (a,b)", map[string]string{"app": "c"}, map[string]string{"app": "b"}),
		Entry("by a label's existence", "app", map[string]string{"other": ""}, map[string]string{"app": ""}),
		Entry("by a label's absence", "!app", map[string]string{"app": "a"}, map[string]string{"other": ""}),
	)
})
