package builder_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

const timedOut = "did not show the controller's own write"

// scaler keeps as many ConfigMaps with generated names as a Widget's size says. It counts them from the cache, and
// writes the count to the status.
type scaler struct{ created, deleted, conflicts atomic.Int32 }

func (s *scaler) reconcile(ctx context.Context, c client.Client, w *testapi.Widget) error {
	var children corev1.ConfigMapList
	if err := c.List(ctx, &children, client.InNamespace(Namespace)); err != nil {
		return err
	}
	for range int(w.Spec.Size) - len(children.Items) {
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, GenerateName: "child-"}}
		if err := cmp.Or(controllerutil.SetControllerReference(w, child, c.Scheme()), c.Create(ctx, child)); err != nil {
			return err
		}
		s.created.Add(1)
	}
	for _, surplus := range children.Items[min(int(w.Spec.Size), len(children.Items)):] {
		if s.deleted.Add(1); client.IgnoreNotFound(c.Delete(ctx, &surplus)) != nil {
			return errors.New("a delete failed")
		}
	}
	w.Status.Heartbeat++
	err := c.Status().Update(ctx, w)
	if apierrors.IsConflict(err) {
		s.conflicts.Add(1)
	}
	return err
}

func (s *scaler) counts() []int32 {
	return []int32{s.created.Load(), s.deleted.Load(), s.conflicts.Load()}
}

// pokeable adds a source that wakes an object with no event of any informer.
func pokeable(b *builder.Builder) (poke func(client.Object)) {
	pokes := make(chan event.GenericEvent)
	b.WatchesRawSource(source.Channel(pokes, &handler.EnqueueRequestForObject{}))
	return func(obj client.Object) { pokes <- event.GenericEvent{Object: obj} }
}

var _ = Describe("a reconcile", func() {
	var w *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		w = Widget("w", testapi.Spec{})
		Do(ctx, Create(w))
	})
	// scale resizes the Widget, and wakes it again as soon as the reconciler has acted.
	scale := func(ctx context.Context, op *envtest.Operator, b *builder.Builder, lag time.Duration) *scaler {
		s, ran, poke := &scaler{}, make(chan struct{}, 1000), pokeable(b)
		run(ctx, op, b, onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			defer func() { ran <- struct{}{} }()
			return s.reconcile(ctx, c, w)
		}))
		Proxy.DelayWatches(lag)
		for _, size := range []int64{3, 1} {
			for len(ran) > 0 {
				<-ran
			}
			Step(ctx, op, Edit(w, func() { w.Spec.Size = size }), func(context.Context) error {
				<-ran
				poke(w)
				return nil
			})
		}
		return s
	}
	owning := func(op *envtest.Operator) *builder.Builder { return widgets(op, noStatus).Owns(&corev1.ConfigMap{}) }
	with := func(options controller.Options) func(*envtest.Operator) *builder.Builder {
		return func(op *envtest.Operator) *builder.Builder { return owning(op).WithOptions(options) }
	}

	DescribeTable("makes no surplus child and meets no conflict while watches lag",
		func(ctx SpecContext, chain func(*envtest.Operator) *builder.Builder, configure ...func(*manager.Options)) {
			op := NewOperator(configure...)
			Expect(scale(ctx, op, chain(op), 300*time.Millisecond).counts()).To(Equal([]int32{3, 2, 0}))
			Expect(Log.Lines(timedOut)).To(BeEmpty())
		},
		Entry("with the priority queue", owning),
		Entry("with the plain queue", with(controller.Options{UsePriorityQueue: ptr.To(false)})),
		Entry("with the user's queue", with(controller.Options{
			NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) enqueue.Queue {
				return workqueue.NewTypedRateLimitingQueue(limiter)
			},
		})),
		Entry("for a tracked kind", func(op *envtest.Operator) *builder.Builder {
			return widgets(op, noStatus).WatchesReads()
		}),
		Entry("through a namespaced client", owning, func(opts *manager.Options) {
			opts.NewClient = func(cfg *rest.Config, o client.Options) (client.Client, error) {
				return client.NewNamespacedClient(Must(client.New(cfg, o)), Namespace), nil
			}
		}),
		OnNewest(Entry("beside upstream's read-your-writes option", owning, ReadYourWrites)),
	)

	It("makes surplus children and meets conflicts without Instrument", func(ctx SpecContext) {
		op, s := NewPlainOperator(), &scaler{}
		b := owning(op)
		poke := pokeable(b)
		run(ctx, op, b, onWidget(op, s.reconcile))
		Proxy.DelayWatches(time.Second)
		Do(ctx, Edit(w, func() { w.Spec.Size = 3 }))
		Eventually(s.created.Load).Should(BeNumerically(">=", 3))
		poke(w)
		Eventually(s.created.Load).Should(BeNumerically(">", 3))
		Eventually(s.conflicts.Load).ShouldNot(BeZero())
	})

	It("makes four children for a scale to three and then four, while the watch lags by seconds", func(ctx SpecContext) {
		op, s := NewOperator(), &scaler{}
		run(ctx, op, owning(op), onWidget(op, s.reconcile))
		Proxy.DelayWatches(3 * time.Second)
		Step(ctx, op, Edit(w, func() { w.Spec.Size = 3 }), func(ctx context.Context) error {
			time.Sleep(500 * time.Millisecond) // The second edit arrives after the first reconcile, and before its events.
			return Edit(w, func() { w.Spec.Size = 4 })(ctx)
		}, func(context.Context) error {
			Eventually(s.created.Load).Should(BeNumerically(">=", 4))
			Proxy.DelayWatches(0)
			return nil
		})
		Expect(s.counts()[:2]).To(Equal([]int32{4, 0}))
	})

	It("that stamps its status does not feed itself while the watch lags", func(ctx SpecContext) {
		op := NewOperator()
		run(ctx, op, widgets(op, noStatus), onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			stamp := fmt.Appendf(nil, `{"status":{"heartbeat":%d}}`, time.Now().UnixMicro())
			return c.Status().Patch(ctx, w, client.RawPatch(types.MergePatchType, stamp))
		}))
		Proxy.DelayWatches(200 * time.Millisecond)
		Expect(len(Step(ctx, op, Resize(w), func(ctx context.Context) error {
			time.Sleep(100 * time.Millisecond)
			return Resize(w)(ctx)
		}).Reconciles)).To(BeNumerically("<=", 2))
	})

	// The watches are held until the second reconcile has run, so a wait could only end by timing out.
	DescribeTable("does not wait for an event that cannot come",
		func(ctx SpecContext, write widgetFunc, configure ...func(*manager.Options)) {
			child, ran := ConfigMap("child"), make(chan error, 10)
			child.Labels = map[string]string{"mine": "yes"}
			Do(ctx, Create(child))
			op := NewOperator(configure...)
			var armed atomic.Bool
			b := owning(op)
			poke := pokeable(b)
			run(ctx, op, b, onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				var err error
				if armed.Swap(false) {
					err = write(ctx, c, w)
				}
				ran <- err
				return nil
			}))
			<-ran
			armed.Store(true)
			Step(ctx, op, func(context.Context) error {
				defer Proxy.HoldWatches()()
				poke(w)
				err := <-ran
				poke(w)
				Eventually(ran, 4*time.Second).Should(Receive(BeNil()))
				return err
			})
			Expect(Log.Lines(timedOut)).To(BeEmpty())
		},
		Entry("after a no-op patch", func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Patch(ctx, ConfigMap("child"), client.RawPatch(types.MergePatchType, []byte(`{}`)))
		}),
		Entry("after a dry run", func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return errors.Join(c.Delete(ctx, ConfigMap("child"), client.DryRunAll),
				createChild(ctx, client.NewDryRunClient(c), nil))
		}),
		Entry("after a delete by a client that makes dry runs",
			func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
				return c.Delete(ctx, ConfigMap("child"))
			},
			func(opts *manager.Options) { opts.Client.DryRun = ptr.To(true) }),
		Entry("in another namespace", func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: Namespace}})
		}),
		Entry("of a kind that is not cached", func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Create(ctx, Secret("s"))
		}),
		Entry("outside a label selector", widgetFunc(createChild),
			selecting(cache.ByObject{Label: labels.SelectorFromSet(labels.Set{"mine": "yes"})})),
		Entry("outside a selector that its namespace inherits", widgetFunc(createChild), func(opts *manager.Options) {
			mine := labels.SelectorFromSet(labels.Set{"mine": "yes"})
			opts.Cache.DefaultNamespaces = map[string]cache.Config{Namespace: {LabelSelector: mine}}
			opts.Cache.ByObject = map[client.Object]cache.ByObject{
				&corev1.ConfigMap{}: {Namespaces: map[string]cache.Config{Namespace: {}}},
				&testapi.Widget{}:   {Namespaces: map[string]cache.Config{Namespace: {LabelSelector: labels.Everything()}}},
			}
		}),
		Entry("outside a field selector", widgetFunc(createChild),
			selecting(cache.ByObject{Field: fields.OneTermEqualSelector("metadata.name", "child")})),
	)

	It("does not meet an object again whose last finalizer it removed", func(ctx SpecContext) {
		op, removed := NewOperator(), make(chan error, 10)
		Do(ctx, Edit(w, func() { w.Finalizers = []string{"a.example/a"} }))
		b := widgets(op)
		poke := pokeable(b)
		run(ctx, op, b, onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			if w.DeletionTimestamp != nil && controllerutil.RemoveFinalizer(w, "a.example/a") {
				removed <- c.Update(ctx, w)
			}
			return nil
		}))
		Proxy.DelayWatches(300 * time.Millisecond)
		Step(ctx, op, Delete(w), func(context.Context) error {
			defer poke(w)
			return <-removed
		})
		Expect(removed).NotTo(Receive())
		Expect(Log.Lines(timedOut)).To(BeEmpty())
	})
})

func createChild(ctx context.Context, c client.Client, _ *testapi.Widget) error {
	return c.Create(ctx, ConfigMap("new"))
}

func selecting(byObject cache.ByObject) func(*manager.Options) {
	return func(opts *manager.Options) {
		opts.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: byObject}
	}
}
