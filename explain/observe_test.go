package explain_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

var noStatus = builder.When(predicates.DesiredStateChanged())

type widgetFunc = func(context.Context, client.Client, *testapi.Widget) error

func withWidget(op *envtest.Operator, f widgetFunc) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		c, w := op.Manager.GetClient(), &testapi.Widget{}
		if err := c.Get(ctx, request.NamespacedName, w); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		return reconcile.Result{}, f(ctx, c, w)
	}
}

// onWidget writes the status on every run, changed or not.
func onWidget(op *envtest.Operator, change func(*testapi.Widget)) reconcile.Func {
	return withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
		patch := client.MergeFrom(w.DeepCopy())
		change(w)
		return c.Status().Patch(ctx, w, patch)
	})
}

var _ = Describe("ObserveOnly", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	var page http.Handler
	BeforeEach(func() {
		op, w = NewOperator(), Widget("w", testapi.Spec{})
		page = Must(explain.Handler(op.Manager))
	})
	observe := func(ctx context.Context, b *builder.Builder, r reconcile.Func) {
		Expect(b.ObserveOnly().Complete(r)).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Create(w))
	}
	expectMissed := func(path string, count int) {
		GinkgoHelper()
		Expect(report(page, Namespace).Missed).To(Equal([]journal.PlaceReport{
			{Place: journal.Place{Watch: "For Widget", Path: path}, Count: uint64(count)},
		}))
		Expect(Log.Lines("would miss a wake")).To(ConsistOf(ContainSubstring(`"watch":"For Widget","path":%q`, path)))
		Expect(scrape()).To(metric("missed_wakes", `$,watch="For Widget"`, count))
	}
	expectNoFinding := func() {
		GinkgoHelper()
		Expect(report(page, Namespace).Missed).To(BeEmpty())
		Expect(Log.Lines("would miss a wake")).To(BeEmpty())
	}
	next := map[string]string{"": "One", "One": "Two", "Two": "Done", "Done": "Done"}
	step := func(w *testapi.Widget) { w.Status.Phase = next[w.Status.Phase] }

	It("finds a reconciler that steps through phases by its own status", func(ctx SpecContext) {
		observe(ctx, widgets(op, noStatus), onWidget(op, step))
		Expect(Live(ctx, w).Status.Phase).To(Equal("Done"))
		expectMissed("status.phase", 2)
	})

	It("finds the same behind IgnoreOwnWrites", func(ctx SpecContext) {
		observe(ctx, widgets(op, builder.When(predicates.AnythingChanged()), builder.IgnoreOwnWrites()), onWidget(op, step))
		expectMissed("status.phase", 2)
	})

	It("finds nothing if that reconciler also asks for a requeue", func(ctx SpecContext) {
		observe(ctx, widgets(op, noStatus), func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			_, err := onWidget(op, step)(ctx, request)
			return reconcile.Result{RequeueAfter: 30 * time.Second}, err
		})
		Expect(Live(ctx, w).Status.Phase).To(Equal("Done"))
		expectNoFinding()
	})

	DescribeTable("does not trust a requeue that only a dropped event asked for",
		func(ctx SpecContext, result reconcile.Result, err error, beats int) {
			var asked atomic.Bool
			observe(ctx, widgets(op, noStatus), func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				if Live(ctx, Widget("w", testapi.Spec{})).Status.Heartbeat == 0 {
					return reconcile.Result{}, nil
				}
				if !asked.Swap(true) {
					return result, err
				}
				return reconcile.Result{}, op.Manager.GetClient().Create(ctx, ConfigMap("output"))
			})
			for range beats {
				Step(ctx, op, Beat(w))
			}
			Eventually(func() error { return Env.Client.Get(ctx, KeyOf(ConfigMap("output")), ConfigMap("")) }).Should(Succeed())
			Step(ctx, op)
			expectMissed("status.heartbeat", 1)
		},
		Entry("when a second such event does the work", reconcile.Result{RequeueAfter: 30 * time.Second}, nil, 2),
		Entry("when the requeue does", reconcile.Result{RequeueAfter: time.Millisecond}, nil, 1),
		Entry("when a retry does", reconcile.Result{}, errors.New("once"), 1),
	)

	DescribeTable("finds a reconciler that acts on a sibling's status", func(ctx SpecContext, act widgetFunc) {
		Do(ctx, Create(ConfigMap("there")))
		Expect(widgets(op).Named("sibling").Complete(
			onWidget(op, func(w *testapi.Widget) { w.Status.Value = w.Spec.Value }))).To(Succeed())
		observe(ctx, widgets(op, builder.When(predicates.LabelChanged())),
			withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				if w.Status.Value == "" {
					return nil
				}
				return client.IgnoreNotFound(client.IgnoreAlreadyExists(act(ctx, c, w)))
			}))
		Step(ctx, op, Edit(w, func() { w.Spec.Value = "up" }))
		Step(ctx, op, Beat(w))
		Expect(report(page, Namespace).Missed).
			To(ContainElement(HaveField("Path", BeElementOf("status.value", "spec.value"))))
		Expect(report(page, Namespace).Missed).NotTo(ContainElement(HaveField("Path", "status.heartbeat")))
		Expect(scrape()).To(metric("missed_wakes", `$,watch="For Widget"`, 1))
	},
		Entry("by creating", func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Create(ctx, ConfigMap("new"))
		}),
		Entry("by deleting", func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Delete(ctx, ConfigMap("there"))
		}),
		Entry("by applying", func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			applied := corev1ac.ConfigMap("there", Namespace).WithData(map[string]string{"a": "b"})
			return c.Apply(ctx, applied, client.FieldOwner("test"))
		}),
	)

	It("finds nothing in a reconciler that is safe to quiet, and counts what would be saved", func(ctx SpecContext) {
		var stamped atomic.Int64
		observe(ctx, widgets(op, noStatus), onWidget(op, func(w *testapi.Widget) {
			// Noise, written once for each heartbeat.
			at := metav1.NewTime(time.Unix(w.Status.Heartbeat+1, 0))
			w.Status.Conditions = []metav1.Condition{{Type: "Up", Status: "True", Reason: "Up", LastTransitionTime: at}}
			stamped.Store(at.Unix())
		}))
		Expect(Step(ctx, op, Beat(w))).To(And(RunTimes(2), envtest.HaveWritten()))
		Expect(Live(ctx, w).Status.Conditions[0].LastTransitionTime.Unix()).To(Equal(stamped.Load()))
		expectNoFinding()
		Expect(report(page, Namespace)).To(And(HaveField("WouldSave", uint64(3)), HaveField("Reconciles", uint64(4))))
	})

	It("takes an Event for no miss", func(ctx SpecContext) {
		b := widgets(op, noStatus)
		observe(ctx, b, withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			event := &corev1.Event{InvolvedObject: corev1.ObjectReference{Namespace: Namespace}}
			event.Namespace, event.GenerateName = Namespace, "event-"
			return errors.Join(c.Create(ctx, event), c.Status().Update(ctx, w))
		}))
		Expect(Step(ctx, op, Beat(w))).To(RunTimes(1))
		expectNoFinding()
	})

	It("does not blame a patch for what someone else wrote just before it", func(ctx SpecContext) {
		b := widgets(op, noStatus)
		observe(ctx, b, withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			return c.Status().Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{"status":{"value":"same"}}`)))
		}))
		var once sync.Once
		Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/status") {
				once.Do(func() { Do(ctx, Beat(Widget("w", testapi.Spec{}))) })
			}
			next.ServeHTTP(rw, r)
		})
		Expect(Step(ctx, op, Beat(w))).To(RunTimes(2))
		expectNoFinding()
	})

	It("names the kinds that a missed reconcile read and the controller does not watch", func(ctx SpecContext) {
		observe(ctx, widgets(op, noStatus).Owns(&corev1.Secret{}),
			withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				var seen corev1.ConfigMapList
				err := errors.Join(c.List(ctx, &seen), c.List(ctx, &corev1.SecretList{}))
				w.Status.Value = fmt.Sprint(len(seen.Items))
				return errors.Join(err, c.Status().Update(ctx, w), op.Manager.GetCache().List(ctx, &corev1.PodList{}))
			}))
		Expect(Step(ctx, op, Create(ConfigMap("unheard")))).To(envtest.BeQuiet())
		Step(ctx, op, Beat(w))
		Expect(report(page, Namespace).Missed).To(ConsistOf(HaveField("Unwatched", []string{"ConfigMap", "Pod"})))
		Expect(Log.Lines("would miss a wake")).To(ConsistOf(ContainSubstring(`"unwatchedKinds":["ConfigMap","Pod"]`)))
		Expect(get(page, "/")).To(ContainSubstring("not watched:</span> ConfigMap Pod"))
	})

	It("judges only stated rules", func(ctx SpecContext) {
		secret := Secret("s")
		observe(ctx, widgets(op).
			Watches(secret, handlers.EnqueueKey(KeyOf(w)), builder.When(predicates.LifecycleOnly())), onWidget(op, step))
		Step(ctx, op, Create(secret))
		Step(ctx, op, Rotate(secret))
		expectNoFinding()
		Expect(report(page, Namespace).WouldSave).To(BeEquivalentTo(1))
	})

	It("reports the work that only a Retiring watch caused", func(ctx SpecContext) {
		named, other := Secret("named"), Secret("other")
		w.Spec.SecretName = "named"
		Do(ctx, Create(named), Create(other))
		// The replacement hears of each event well after the watch that it replaces.
		slow := builder.WithPredicates(predicate.NewPredicateFuncs(func(client.Object) bool {
			time.Sleep(50 * time.Millisecond)
			return true
		}))
		observe(ctx, widgets(op).Watches(named, handlers.EnqueueKey(KeyOf(w)), builder.Retiring()).
			WatchesReferenced(named, handlers.ByPath("spec.secretName"), slow),
			onWidget(op, func(w *testapi.Widget) {
				var all corev1.SecretList
				Expect(Env.Client.List(ctx, &all, client.InNamespace(Namespace))).To(Succeed())
				w.Status.Value = all.Items[0].ResourceVersion + all.Items[1].ResourceVersion
			}))
		for range 3 {
			Step(ctx, op, Rotate(named))
		}
		expectNoFinding()
		Step(ctx, op, Rotate(other))
		got := report(page, Namespace)
		Expect(got.Missed).To(ConsistOf(HaveField("Place", journal.Place{Watch: "Watches Secret", Path: "data[key]"})))
		Expect(got.Watches[1]).To(And(HaveField("Passed", BeZero()), HaveField("Dropped", BeEquivalentTo(6))))
	})

	It("keeps Where and upstream's predicates in force", func(ctx SpecContext) {
		observe(ctx, widgets(op, builder.Where(predicates.Named("w")), builder.When(predicates.LifecycleOnly())).
			WithEventFilter(predicate.GenerationChangedPredicate{}), Idle)
		other := Widget("other", testapi.Spec{})
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(1))
		Expect(Step(ctx, op, Beat(w), Create(other), Resize(other), Delete(other))).To(envtest.BeQuiet())
	})

	It("blames no watch whose events only merged with those of a wrong rule", func(ctx SpecContext) {
		guilty, innocent, none := Secret("guilty"), ConfigMap("innocent"), builder.When(predicates.LifecycleOnly())
		Do(ctx, Create(guilty), Create(innocent))
		observe(ctx, widgets(op, noStatus).Watches(innocent, handlers.EnqueueKey(KeyOf(w)), none).
			Watches(guilty, handlers.EnqueueKey(KeyOf(w)), none).
			WithPacing(pacing.Policy{Debounce: 150 * time.Millisecond}),
			withWidget(op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
				copied := &corev1.ServiceAccount{ObjectMeta: Meta("v" + Live(ctx, Secret("guilty")).ResourceVersion)}
				return client.IgnoreAlreadyExists(c.Create(ctx, copied))
			}))
		beats := 0
		churn := func(ctx context.Context) error {
			beats++
			return errors.Join(Beat(w)(ctx), Annotate(innocent, "beat", fmt.Sprint(beats))(ctx))
		}
		for range 3 {
			Step(ctx, op, churn)
		}
		for range 2 { // The guilty update comes after more than a request keeps the paths of.
			Step(ctx, op, churn, churn, churn, Rotate(guilty))
		}
		Expect(report(page, Namespace).Missed).
			To(ConsistOf(HaveField("Place", journal.Place{Watch: "Watches Secret", Path: "data[key]"})))
	})

	It("blames the path that is known to matter, and not one that came with it", func(ctx SpecContext) {
		observe(ctx, widgets(op, noStatus), onWidget(op, func(w *testapi.Widget) { w.Status.Value = w.Status.Phase }))
		Step(ctx, op, EditStatus(w, func() { w.Status.Phase = "One" }))
		Step(ctx, op, EditStatus(w, func() { w.Status.Phase, w.Status.Heartbeat = "Two", 1 }))
		expectMissed("status.phase", 2)
	})
})
