package pacing_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

func TestPacing(t *testing.T) { RunSuite(t, "pacing") }

var _ = Describe("on the API server", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	BeforeEach(func() { op, w = NewOperator(), Widget("w", testapi.Spec{}) })
	build := func(name string, configure chain, f func(context.Context, *testapi.Widget) (reconcile.Result, error)) {
		Expect(configure(builder.ControllerManagedBy(op.Manager).Named(name).For(&testapi.Widget{})).Complete(
			reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				var w testapi.Widget
				if err := op.Manager.GetClient().Get(ctx, request.NamespacedName, &w); err != nil || f == nil {
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				return f(ctx, &w)
			}))).To(Succeed())
	}
	result := func(want reconcile.Result) OmegaMatcher {
		return HaveField("Reconciles", ConsistOf(And(HaveField("Result", want), HaveField("Err", BeNil()))))
	}
	poll := func(d time.Duration) OmegaMatcher {
		return result(reconcile.Result{RequeueAfter: d, Priority: ptr.To(handler.LowPriority)})
	}

	It("waits with no error, then polls at the priority asked for, until the object goes", func(ctx SpecContext) {
		build("widget", exactly(pacing.Policy{MinPollInterval: time.Minute}, "widget.driftInterval=1h"),
			func(_ context.Context, w *testapi.Widget) (reconcile.Result, error) {
				return []reconcile.Result{{}, {}, {Priority: ptr.To(5)}, {RequeueAfter: time.Minute}}[min(w.Spec.Size, 3)],
					map[int64]error{0: errWaiting}[w.Spec.Size]
			})
		Start(ctx, op)
		Expect(Step(ctx, op, Create(w))).To(result(reconcile.Result{RequeueAfter: time.Minute}))
		Expect(Step(ctx, op, Resize(w))).To(poll(time.Hour))
		Expect(Step(ctx, op, Resize(w))).To(result(reconcile.Result{RequeueAfter: time.Hour, Priority: ptr.To(5)}))
		for range 2 {
			Expect(Step(ctx, op, Resize(w))).To(result(reconcile.Result{RequeueAfter: time.Minute}))
		}
		Expect(Step(ctx, op, Delete(w))).To(result(reconcile.Result{}))
		Expect(Log.Lines("pacing.DriftAfter")).To(HaveLen(1))
		Expect(Log.Lines("Reconciler error")).To(BeEmpty())
	})

	It("stops the manager's start for an override that matches no controller", func(ctx SpecContext) {
		op = Must(envtest.NewOperator(Env.Config, manager.Options{Scheme: testapi.Scheme()}))
		build("widget", exactly(pacing.Policy{}, "widgit.burst=1"), nil)
		Expect(op.Start(ctx)).To(MatchError(And(ContainSubstring(`"widgit.burst=1"`), ContainSubstring(`mean "widget"?`))))
		Expect(op.Stop()).To(MatchError(ContainSubstring("widgit")))
	})

	It("reports a bad interval once, and falls back", func(ctx SpecContext) {
		build("widget", exactly(pacing.Policy{DriftInterval: time.Hour, AllowAnnotations: true}), nil)
		Start(ctx, op)
		Step(ctx, op, Create(w))
		Expect(Step(ctx, op, Annotate(w, "quietwatch.dev/drift-interval", "5m"))).To(poll(5 * time.Minute))
		Expect(Step(ctx, op, Annotate(w, "quietwatch.dev/drift-interval", "10ms"))).To(poll(time.Hour))
		Expect(Step(ctx, op, Resize(w))).To(poll(time.Hour))
		Expect(Step(ctx, op, Annotate(w, "quietwatch.dev/paused", "perhaps"))).To(poll(time.Hour))
		Eventually(func() ([]eventsv1.Event, error) {
			var events eventsv1.EventList
			err := Env.Client.List(ctx, &events, client.InNamespace(Namespace))
			return events.Items, err
		}).Should(And(HaveEach(HaveField("Type", "Warning")), ConsistOf(
			HaveField("Note", HavePrefix("annotation quietwatch.dev/drift-interval: the interval is below a second")),
			HaveField("Note", HavePrefix("annotation quietwatch.dev/paused")))))
	})

	It("sleeps through a pause, deletion included", func(ctx SpecContext) {
		w.Finalizers, w.Annotations = []string{"a.example/a"}, map[string]string{"quietwatch.dev/paused": "true"}
		build("widget", exactly(pacing.Policy{AllowAnnotations: true}), nil)
		Start(ctx, op)
		Expect(Step(ctx, op, Create(w), Resize(w), Delete(w))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, Edit(w, func() { w.Annotations = nil }))).To(RunTimes(1))
	})

	It("ends a pause outside the For scope only for an object that another watch had woken", func(ctx SpecContext) {
		idle, secret := Widget("idle", testapi.Spec{}), Secret("s")
		Expect(builder.ControllerManagedBy(op.Manager).For(w, builder.Where(predicates.Named("other"))).
			Watches(secret, handlers.EnqueueKey(KeyOf(w))).WithPacing(pacing.Policy{AllowAnnotations: true}).
			Complete(Idle)).To(Succeed())
		pause := func(value string) []Act {
			return []Act{Annotate(w, "quietwatch.dev/paused", value), Annotate(idle, "quietwatch.dev/paused", value)}
		}
		Do(ctx, append([]Act{Create(w), Create(idle)}, pause("true")...)...)
		Start(ctx, op)
		Expect(Step(ctx, op, Create(secret))).To(envtest.BeQuiet())
		Expect(Step(ctx, op, pause("false")...)).To(WakeOnly("widget", w))
	})

	It("retries four conflicts quietly, and not the fifth", func(ctx SpecContext) {
		var runs atomic.Int32
		build("widget", exactly(pacing.Policy{}), func(ctx context.Context, w *testapi.Widget) (reconcile.Result, error) {
			if runs.Add(1) <= 5 {
				w.ResourceVersion = "1"
			}
			return reconcile.Result{}, op.Manager.GetClient().Status().Update(ctx, w)
		})
		Start(ctx, op)
		quiet := HaveField("Err", BeNil())
		Expect(Step(ctx, op, Create(w)).Reconciles).To(
			HaveExactElements(quiet, quiet, quiet, quiet, Not(quiet), quiet, quiet),
			"the last one follows the write that succeeded")
		Expect(Log.Lines("Retrying after a conflict")).To(And(HaveLen(4), HaveEach(ContainSubstring(`"level":"debug"`))))
	})

	It("awaits a debounced event, and merges those in its window", func(ctx SpecContext) {
		build("widget", exactly(pacing.Policy{Debounce: second}), nil)
		Start(ctx, op)
		Expect(Step(ctx, op, func(ctx context.Context) error {
			defer Proxy.HoldWatches()() // However slow the edits, their events come together.
			Do(ctx, Create(w))
			for range 99 {
				Do(ctx, Resize(w))
			}
			return nil
		})).To(RunTimes(1))
	})

	It("damps two controllers that fight over a field, names them, and hears the last state", func(ctx SpecContext) {
		const burst, interval, rounds = 10, 200 * time.Millisecond, 30
		var writes atomic.Int32
		var last atomic.Value
		for _, name := range []string{"left", "right"} {
			build(name, exactly(pacing.Policy{Burst: burst, MinInterval: interval}),
				func(ctx context.Context, w *testapi.Widget) (reconcile.Result, error) {
					if last.Store(w.Spec.Value); w.Spec.Value == name || writes.Add(1) > rounds {
						return reconcile.Result{}, nil
					}
					before := w.DeepCopy()
					w.Spec.Value = name
					return reconcile.Result{}, op.Manager.GetClient().Patch(ctx, w, client.MergeFrom(before), client.FieldOwner(name))
				})
		}
		Start(ctx, op)
		began := time.Now()
		runs := Step(ctx, op, Create(w))
		// A lower bound holds on any machine. Each may be one run ahead.
		Expect(time.Since(began)).To(BeNumerically(">=", time.Duration(len(runs.Reconciles)/2-burst-1)*interval))
		Expect(len(runs.Reconciles)).To(BeNumerically(">=", rounds))
		Expect(last.Load()).To(Equal(Live(ctx, w).Spec.Value))
		Expect(Log.Lines(`"diagnosis"`)).To(And(HaveLen(2), HaveEach(And(ContainSubstring(`"name":"w"`),
			ContainSubstring(`"path":"spec.value"`), MatchRegexp(`field manager \\"(left|right)`)))))
	})
})
