package builder_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

var _ = Describe("two controllers that split a kind by a predicate", func() {
	It("each wake only for their own objects, also for annotations and references", func(ctx SpecContext) {
		op, secret, w := NewOperator(), Secret("s"), Widget("w", testapi.Spec{Value: "left"})
		Do(ctx, Create(w), Create(secret))
		for _, side := range []string{"left", "right"} {
			mine := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.(*testapi.Widget).Spec.Value == side })
			Expect(widgets(op, builder.WithPredicates(mine, predicate.LabelChangedPredicate{})).Named(side).
				WatchesReferenced(secret, handlers.ByPath("spec.secretName")).Complete(Idle)).To(Succeed())
		}
		Start(ctx, op)
		for _, act := range []Act{
			Annotate(w, "quietwatch.dev/reconcile-requested-at", "now"),
			Edit(w, func() { w.Spec.SecretName = "s" }),
			Rotate(secret),
		} {
			Expect(Step(ctx, op, act)).To(And(WakeOnly("left", w), envtest.BeQuiet("right")))
		}
	})
})

var _ = Describe("a map function", func() {
	DescribeTable("that panics", func(ctx SpecContext, panics int32, everyone bool) {
		op, named, other := NewOperator(), Widget("named", testapi.Spec{}), Widget("other", testapi.Spec{})
		Do(ctx, Create(named), Create(other))
		var calls atomic.Int32
		run(ctx, op, widgets(op).Watches(Secret(""), handlers.EnqueueMapped(
			func(context.Context, client.Object) ([]reconcile.Request, error) {
				if calls.Add(1) <= panics {
					panic("broken")
				}
				return []reconcile.Request{{NamespacedName: KeyOf(named)}}, nil
			})), Idle)
		woken := map[bool][]client.Object{false: {named}, true: {named, other}}[everyone]
		Expect(Step(ctx, op, Create(Secret("s")))).To(WakeOnly("widget", woken...))
	},
		Entry("at first is retried", int32(2), false),
		Entry("every time wakes every object", int32(1000), true),
	)
})

var _ = It("stops promptly if annotations are allowed and the For informer never syncs", func(ctx SpecContext) {
	op, handled := NewOperator(), make(chan struct{}, 10)
	Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/widgets") {
			rw.WriteHeader(http.StatusForbidden)
		} else {
			next.ServeHTTP(rw, r)
		}
	})
	stopped := make(chan error, 1)
	Start(ctx, op) // The manager would wait for an informer that it knew of from the start.
	Do(ctx, Create(Secret("a")), Create(Secret("b")))
	Expect(widgets(op).WithPacing(pacing.Policy{AllowAnnotations: true}).Watches(Secret(""), handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q enqueue.Queue) {
			q.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: Namespace, Name: "w"}})
			handled <- struct{}{}
		},
	}).Complete(Idle)).To(Succeed())
	Eventually(handled).Should(HaveLen(2))
	go func() { stopped <- op.Stop() }()
	Eventually(stopped).Should(Receive(Succeed()))
})

var _ = It("gives a reconcile the manager's own kind of logger", func(ctx SpecContext) {
	op := NewOperator(func(opts *manager.Options) { opts.Logger = zap.New(zap.WriteTo(io.Discard)) })
	Do(ctx, Create(Widget("w", testapi.Spec{})))
	sinks := make(chan logr.LogSink, 1)
	run(ctx, op, widgets(op), onWidget(op, func(ctx context.Context, _ client.Client, _ *testapi.Widget) error {
		sinks <- log.FromContext(ctx).GetSink()
		return nil
	}))
	Expect(sinks).To(Receive(BeAssignableToTypeOf(op.Manager.GetLogger().GetSink())))
})

// eager is a manager that lets a test act as soon as something has been added to it.
type eager struct {
	manager.Manager
	added func()
}

func (m eager) Add(runnable manager.Runnable) error {
	defer m.added()
	return m.Manager.Add(runnable)
}

var _ = It("gives a running manager no controller that lacks some of its watches", func(ctx SpecContext) {
	op := NewOperator()
	Start(ctx, op)
	Do(ctx, Create(Widget("w", testapi.Spec{})))
	var watching, early atomic.Bool
	last := source.Func(func(context.Context, enqueue.Queue) error {
		watching.Store(true)
		return nil
	})
	mgr := eager{op.Manager, func() {
		Step(ctx, op)
		early.Store(!watching.Load())
	}}
	Expect(builder.ControllerManagedBy(mgr).For(&testapi.Widget{}).WatchesRawSource(last).Complete(Idle)).To(Succeed())
	Expect(early.Load()).To(BeFalse())
})
