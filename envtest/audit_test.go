package envtest_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/pacing"
)

var _ = Describe("Audit", func() {
	var (
		widget *testapi.Widget
		source *corev1.Secret
		op     *envtest.Operator
	)
	BeforeEach(func(ctx SpecContext) {
		widget, source, op = newWidget(ctx, testapi.Spec{Value: marker}), login(ctx, "login"), newWidgetOperator()
	})

	add := func(name string, kind client.Object, r reconcile.Reconciler, filters ...predicate.Predicate) {
		GinkgoHelper()
		Expect(ctrl.NewControllerManagedBy(op.Manager).Named(name).For(kind).
			WithEventFilter(predicate.And(filters...)).Complete(r)).To(Succeed())
	}
	start := func(ctx context.Context) { Expect(op.Start(within(ctx, patience))).To(Succeed()) }
	generation := predicate.GenerationChangedPredicate{}
	token := func(ctx context.Context, c client.Reader) string {
		obj := &corev1.Secret{}
		_ = c.Get(ctx, key("login"), obj) // An absent Secret has no token.
		return string(obj.Data["token"])
	}
	// onEdit calls act whenever the Secret's token is not the original.
	onEdit := func(act func(context.Context, client.Client) error) reconcile.Func {
		return func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			if c := op.Manager.GetClient(); token(ctx, c) != marker {
				return ctrl.Result{}, client.IgnoreNotFound(act(ctx, c))
			}
			return ctrl.Result{}, nil
		}
	}
	expectRestored := func(ctx context.Context) {
		GinkgoHelper()
		now := &corev1.Secret{}
		Expect(env.Client.Get(ctx, key("login"), now)).To(Succeed())
		Expect(now.Data).To(Equal(source.Data))
		Expect(now.Labels).To(BeEmpty())
		Expect(now.Annotations).To(BeEmpty())
	}

	It("tells changes from mere writes, and a restless reconciler from its misses", func(ctx SpecContext) {
		stamp := func(text func(context.Context, client.Client) string) reconcile.Func {
			return onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				return c.Status().Patch(ctx, w, client.RawPatch(client.Merge.Type(), []byte(text(ctx, c))))
			})
		}
		var runs atomic.Int64
		add("noisy", widget, stamp(func(context.Context, client.Client) string {
			return fmt.Sprintf(`{"status":{"conditions":[{"type":"Up","status":"True","reason":"Up","message":"",`+
				`"lastTransitionTime":%q}]}}`, time.Unix(runs.Add(1), 0).Format(time.RFC3339))
		}), generation)
		add("counter", widget, stamp(func(ctx context.Context, c client.Client) string {
			return fmt.Sprintf(`{"status":{"heartbeat":%d,"value":%q}}`, runs.Add(1), token(ctx, c))
		}), generation)
		add("clock", widget, stamp(func(context.Context, client.Client) string {
			return fmt.Sprintf(`{"status":{"observedGeneration":%d}}`, time.Now().Unix())
		}), generation)
		start(ctx)

		report := audit(ctx, op, source)
		Expect(lines(report.Restless)).To(ConsistOf(
			"counter Widget main status.heartbeat", "clock Widget main status.observedGeneration"))
		Expect(lines(missed(report))).To(ConsistOf("counter Secret login data[token]"))
		Expect(report.String()).To(ContainSubstring(`"counter" changes status.heartbeat of Widget`))
	})

	It("blames the run that slept, though it drops its context, and not one that follows it", func(ctx SpecContext) {
		copier := publish(op, "copy", func(ctx context.Context, c client.Reader, _ *testapi.Widget) string {
			return token(ctx, c)
		})
		add("careless", widget, reconcile.Func(func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
			return copier(context.Background(), req)
		}))
		follow := publish(op, "second", func(ctx context.Context, c client.Reader, _ *testapi.Widget) string {
			copied := configMap("copy")
			_ = c.Get(ctx, key("copy"), copied) // Its arrival wakes this again.
			return copied.Data["view"]
		})
		add("follower", configMap(""), reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			return follow(ctx, ctrl.Request{NamespacedName: key("main")})
		}))
		add("idle", source, idle)
		start(ctx)

		report := audit(ctx, op, source)
		Expect(lines(missed(report))).To(ConsistOf("careless Secret login data[token]"))
		Expect(lines(report.Wasted)).To(ContainElements("idle Secret login data[token]", "idle Secret login data"))
		Expect(report.String()).To(ContainSubstring(`"idle" woke for data[token], metadata.annotations`))
		// A Secret's type cannot be changed.
		Expect([]int{report.Tried, report.Refused}).To(Equal([]int{6, 1}))
		expectRestored(ctx)
	})

	It("excuses putting back one's own status, but not acting on it", func(ctx SpecContext) {
		add("own", widget, onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			w.Status.Heartbeat, w.Status.Value = 7, w.Status.Phase
			return c.Status().Update(ctx, w)
		}), generation)
		start(ctx)
		Expect(lines(missed(audit(ctx, op, widget)))).To(ConsistOf("own Widget main status.phase"))
	})

	It("excuses a woken request that asked to come back soon", func(ctx SpecContext) {
		for name, after := range map[string]time.Duration{"soon": 30 * time.Second, "late": time.Hour} {
			var seen string
			write := publish(op, name, func(context.Context, client.Reader, *testapi.Widget) string { return seen })
			add(name, source, reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
				if now := token(ctx, op.Manager.GetClient()); now != seen {
					seen = now
					return ctrl.Result{RequeueAfter: after}, nil
				}
				return write(ctx, ctrl.Request{NamespacedName: key("main")})
			}))
		}
		start(ctx)
		Expect(audit(ctx, op, source).Problems).To(HaveEach(And(HaveField("Controller", "late"),
			HaveField("Reason", envtest.ReasonUnfinished), HaveField("RequeueAfter", time.Hour))))
	})

	It("tries each value of an enum", func(ctx SpecContext) {
		service := &corev1.Service{ObjectMeta: ctrl.ObjectMeta{Namespace: namespace, Name: "web"}}
		service.Spec.ClusterIP, service.Spec.Ports = "None", []corev1.ServicePort{{Port: 80}}
		Expect(env.Client.Create(ctx, service)).To(Succeed())
		add("sctp", widget, publish(op, "out", func(ctx context.Context, c client.Reader, _ *testapi.Widget) string {
			now := &corev1.Service{}
			_ = c.Get(ctx, key("web"), now) // It is there throughout.
			return fmt.Sprint(len(now.Spec.Ports) > 0 && now.Spec.Ports[0].Protocol == corev1.ProtocolSCTP)
		}))
		start(ctx)
		Expect(lines(missed(audit(ctx, op, service)))).To(ConsistOf("sctp Service web spec.ports[*].protocol"))
		now := &corev1.Service{}
		Expect(env.Client.Get(ctx, key("web"), now)).To(Succeed())
		Expect(now.Spec).To(Equal(service.Spec))
	})

	It("counts the edits that the server silently drops", func(ctx SpecContext) {
		op = newOperator(ctrl.Options{}) // With no Go type for it, a key is added to spec and to status, and pruned.
		add("idle", source, idle)
		start(ctx)
		bare := &unstructured.Unstructured{}
		bare.SetGroupVersionKind(must(widgetClient().GroupVersionKindFor(widget)))
		bare.SetNamespace(namespace)
		bare.SetName("main")
		report := audit(ctx, op, bare)
		Expect([]int{report.Tried, report.Refused}).To(Equal([]int{10, 2}))
	})

	It("makes again what the operator deletes", func(ctx SpecContext) {
		add("reaper", source, onEdit(func(ctx context.Context, c client.Client) error {
			return errors.Join(client.IgnoreNotFound(c.Delete(ctx, widget.DeepCopy())), c.Delete(ctx, secret("login")))
		}))
		start(ctx)
		Expect(audit(ctx, op, source, widget)).To(envtest.MissNothing())
		expectRestored(ctx)
		now := &testapi.Widget{}
		Expect(widgetClient().Get(ctx, key("main"), now)).To(Succeed())
		Expect(now.UID).NotTo(Equal(widget.UID))
		Expect([]any{now.Labels, now.Spec, now.Status}).To(Equal([]any{widget.Labels, widget.Spec, widget.Status}))
	})

	It("restores an edit when its context ends", func(ctx SpecContext) {
		brief, cancel := context.WithCancel(ctx)
		defer cancel()
		add("canceller", source, onEdit(func(context.Context, client.Client) error {
			cancel()
			return nil
		}))
		start(ctx)
		_, err := op.Audit(brief, source)
		Expect(err).To(And(
			MatchError(context.Canceled), MatchError(ContainSubstring("data[token] of Secret"))))
		expectRestored(ctx)
	})

	It("names an edit that cannot be restored, without its value", func(ctx SpecContext) {
		add("freezer", source, onEdit(func(ctx context.Context, c client.Client) error {
			return c.Patch(ctx, secret("login"), client.RawPatch(client.Merge.Type(), []byte(`{"immutable":true}`)))
		}))
		start(ctx)
		report, err := op.Audit(ctx, source)
		Expect(causes(report)).To(Equal([]string{"Irreversible login"}))
		Expect(err).To(MatchError(And(
			ContainSubstring("data[token] of Secret"), ContainSubstring("could not be restored"),
			HaveSuffix("the API server answered 422 Unprocessable Entity"))))
	})

	DescribeTable("turns pacing's delays off while it runs", func(ctx SpecContext, policy pacing.Policy) {
		Expect(builder.ControllerManagedBy(op.Manager).Named("paced").For(&corev1.ConfigMap{}).WithPacing(policy).
			Complete(idle)).To(Succeed())
		// Only an event within the audit is spared, so the object is the operator's own answer to an edit.
		obj := configMap("a")
		add("maker", source, onEdit(func(ctx context.Context, c client.Client) error {
			return client.IgnoreAlreadyExists(c.Create(ctx, obj.DeepCopy()))
		}))
		start(ctx)
		Expect(audit(ctx, op, source)).To(envtest.MissNothing())

		_, err := op.During(within(ctx, time.Second), create(ctx, obj))
		if err == nil { // The first run is within the burst.
			_, err = op.During(within(ctx, time.Second), label(ctx, obj, "c"))
		}
		Expect(err).To(MatchError(ContainSubstring("delayed event")))
	},
		Entry("debounce", pacing.Policy{Debounce: time.Hour}),
		Entry("damping", pacing.Policy{Burst: 1, MinInterval: time.Hour}),
	)

	It("refuses bad input", func(ctx SpecContext) {
		Expect(op.Audit(ctx, source)).Error().To(MatchError(ContainSubstring("call Start first")))
		start(ctx)
		Expect(op.Audit(ctx)).Error().To(MatchError(ContainSubstring("no objects")))
		Expect(op.Audit(ctx, source, (*corev1.Secret)(nil))).Error().
			To(MatchError(ContainSubstring("object 2: it is nil")))
		Expect(op.Audit(ctx, secret("absent"))).Error().To(MatchError(ContainSubstring("absent must exist")))
		Expect(envtest.MissNothing().Match(envtest.Report{Tried: 2, Refused: 2})).Error().
			To(MatchError(ContainSubstring("no edit accepted")))
		Expect(envtest.MissNothing().Match(envtest.Activity{})).Error().To(MatchError(ContainSubstring("the Report")))
	})
})
