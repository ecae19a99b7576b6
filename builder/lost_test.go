package builder_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

// A relist repeats the objects that did not change, and that would cover for a lost event.
var noResync = builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})

// copyValue keeps a Widget's status equal to its spec. It trusts the other writer's event after a conflict.
func copyValue(locked bool) widgetFunc {
	return func(ctx context.Context, c client.Client, w *testapi.Widget) error {
		before := w.DeepCopy()
		switch w.Status.Value = w.Spec.Value; {
		case before.Status.Value == w.Spec.Value:
			return nil
		case !locked:
			return c.Status().Patch(ctx, w, client.MergeFrom(before))
		}
		if err := c.Status().Update(ctx, w); !apierrors.IsConflict(err) {
			return err
		}
		return nil
	}
}

// onStatusWrite gives the next write of a status to handle.
func onStatusWrite(handle func(http.ResponseWriter, *http.Request, http.Handler)) {
	var struck atomic.Bool
	Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		defer GinkgoRecover()
		if strings.HasSuffix(r.URL.Path, "/status") && !struck.Swap(true) {
			handle(rw, r, next)
		} else {
			next.ServeHTTP(rw, r)
		}
	})
}

var _ = Describe("a request wakes whatever the rule", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		op, w = NewOperator(), Widget("w", testapi.Spec{Value: "a"})
		Do(ctx, Create(w))
	})
	setValue := func(value string) Act { return Edit(w, func() { w.Spec.Value = value }) }

	DescribeTable("when a relist hides that its write was undone",
		func(ctx SpecContext, watch func(*builder.Builder) *builder.Builder) {
			child, wrote := ConfigMap("child"), make(chan struct{}, 10)
			var value atomic.Value
			value.Store("a")
			b := watch(widgets(op, noResync))
			poke := pokeable(b)
			run(ctx, op, b, onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				defer func() { wrote <- struct{}{} }()
				child := ConfigMap("child")
				_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
					child.Data = map[string]string{"v": value.Load().(string)}
					return controllerutil.SetControllerReference(w, child, c.Scheme())
				})
				return err
			}))
			for len(wrote) > 0 {
				<-wrote
			}
			Step(ctx, op, func(ctx context.Context) error {
				defer Proxy.HoldWatches()()
				defer Proxy.ExpireWatches()
				value.Store("b")
				poke(w)
				<-wrote
				return Edit(child, func() { child.Data["v"] = "a" })(ctx)
			})
			Expect(Live(ctx, child).Data).To(HaveKeyWithValue("v", "b"))
		},
		Entry("through Owns", func(b *builder.Builder) *builder.Builder { return b.Owns(&corev1.ConfigMap{}, noNoise) }),
		Entry("through a tracked read", func(b *builder.Builder) *builder.Builder { return b.WatchesReads() }),
	)

	It("when a write that timed out lands after other edits", func(ctx SpecContext) {
		run(ctx, op, widgets(op, noStatus), onWidget(op, copyValue(false)))
		late := make(chan func(), 1)
		onStatusWrite(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			again := r.Clone(ctx)
			again.Body = io.NopCloser(bytes.NewReader(Must(io.ReadAll(r.Body))))
			late <- func() { next.ServeHTTP(httptest.NewRecorder(), again) }
			rw.WriteHeader(http.StatusGatewayTimeout)
		})
		Step(ctx, op, setValue("b"))
		Expect(Step(ctx, op, setValue("c"))).To(RunTimes(1), "its own answered write wakes nobody")
		Step(ctx, op, Relabel(w, "a", "b"))
		Step(ctx, op, func(context.Context) error {
			(<-late)()
			return nil
		})
		Expect(Live(ctx, w).Status.Value).To(Equal("c"))
	})

	It("when it swallowed a conflict with a writer of status alone, and only once", func(ctx SpecContext) {
		run(ctx, op, widgets(op, noStatus), onWidget(op, copyValue(true)))
		onStatusWrite(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			Do(ctx, Beat(Widget("w", testapi.Spec{})))
			next.ServeHTTP(rw, r)
		})
		Expect(Step(ctx, op, setValue("b"))).To(RunTimes(2))
		Expect(Live(ctx, w).Status.Value).To(Equal("b"))
		Expect(Step(ctx, op, Beat(w))).To(envtest.BeQuiet())
	})

	It("when the conflicting version was handled before the write was sent", func(ctx SpecContext) {
		var once sync.Once
		heard := make(chan struct{}, 10)
		hear := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool {
			heard <- struct{}{}
			return false
		}}
		run(ctx, op, widgets(op, builder.WithPredicates(hear)),
			onWidget(op, func(ctx context.Context, c client.Client, read *testapi.Widget) error {
				once.Do(func() {
					Do(ctx, Beat(w), Beat(w)) // By the second, the first has been handled in full.
					<-heard
					<-heard
				})
				return copyValue(true)(ctx, c, read)
			}))
		Expect(Live(ctx, w).Status.Value).To(Equal("a"))
	})

	It("but does not spin on a conflict that no reconcile can resolve", func(ctx SpecContext) {
		run(ctx, op, widgets(op, noStatus), onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			w.ResourceVersion = "1"
			return copyValue(true)(ctx, c, w)
		}))
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(1))
	})
})

var _ = Describe("an update that hides its change", func() {
	strip := func(in any) (any, error) {
		if secret, ok := in.(*corev1.Secret); ok {
			secret.Data = nil
		}
		return in, nil
	}
	DescribeTable("wakes", func(ctx SpecContext, configure func(*manager.Options), forManagers int) {
		op, secret, w := NewOperator(configure), Secret("s"), Widget("w", testapi.Spec{})
		secret.Data = map[string][]byte{"key": {'a'}}
		Do(ctx, Create(secret), Create(w))
		run(ctx, op, widgets(op, noStatus).Watches(secret, handlers.EnqueueKey(KeyOf(w)), noNoise), Idle)
		Expect(Step(ctx, op, Rotate(secret))).To(RunTimes(1))
		Expect(Step(ctx, op, Edit(secret, func() { secret.ManagedFields[0].Manager = "a" }))).To(RunTimes(forManagers))
		Expect(Step(ctx, op, Beat(w))).To(envtest.BeQuiet())
	},
		Entry("behind a DefaultTransform", func(opts *manager.Options) { opts.Cache.DefaultTransform = strip }, 1),
		Entry("behind a transform that NewCache sets", func(opts *manager.Options) {
			opts.NewCache = func(cfg *rest.Config, o cache.Options) (cache.Cache, error) {
				o.DefaultTransform = strip
				return cache.New(cfg, o)
			}
		}, 1),
		Entry("and managedFields alone do not, with no transform", func(*manager.Options) {}, 0),
	)

	It("wakes with no transform if nothing but the resourceVersion differs", func(ctx SpecContext) {
		op, cm := NewPlainOperator(), ConfigMap("c")
		Do(ctx, Create(cm))
		run(ctx, op, builder.ControllerManagedBy(op.Manager).For(cm, noNoise, noResync), Idle)
		Expect(Step(ctx, op, func(ctx context.Context) error {
			defer Proxy.HoldWatches()()
			defer Proxy.ExpireWatches()
			Do(ctx, Edit(cm, func() { cm.Data = map[string]string{"a": "b"} }), Edit(cm, func() { cm.Data = nil }))
			return nil
		})).To(RunTimes(1))
	})
})
