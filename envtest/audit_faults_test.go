package envtest_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// Each fault runs beside its mended twin, which the same edits wake. Both come from the upstream builder.
var _ = Describe("Audit, on a planted fault", func() {
	type wiring func(*ctrl.Builder) *ctrl.Builder
	var (
		widget        *testapi.Widget
		first, second *corev1.Secret
		op            *envtest.Operator
	)
	generation := predicate.GenerationChangedPredicate{}

	BeforeEach(func(ctx SpecContext) {
		first, second = login(ctx, "first"), login(ctx, "second")
		widget = newWidget(ctx, testapi.Spec{
			Flags: map[string]string{"dns": "on", "log": "off"}, SecretName: "first", Ref: &testapi.Ref{Name: "second"},
		})
		op = newWidgetOperator()
	})

	start := func(ctx context.Context, read view, faulty, mended wiring) {
		GinkgoHelper()
		for name, wire := range map[string]wiring{"faulty": faulty, "mended": mended} {
			Expect(wire(ctrl.NewControllerManagedBy(op.Manager).Named(name)).Complete(publish(op, name, read))).
				To(Succeed())
		}
		Expect(op.Start(within(ctx, patience))).To(Succeed())
	}
	expectMisses := func(ctx context.Context, objects []client.Object, want ...string) {
		GinkgoHelper()
		report := audit(ctx, op, objects...)
		Expect(lines(missed(report))).To(ConsistOf(want))
		Expect(report.Restless).To(BeEmpty())
		Expect(report).NotTo(envtest.MissNothing())
		Expect(report.String()).NotTo(ContainSubstring(marker))
	}
	forWidgets := func(filters ...predicate.Predicate) wiring {
		return func(b *ctrl.Builder) *ctrl.Builder {
			return b.For(&testapi.Widget{}, builder.WithPredicates(filters...))
		}
	}
	withSecrets := func(names ...func(*testapi.Widget) string) wiring {
		return func(b *ctrl.Builder) *ctrl.Builder {
			b = forWidgets(generation)(b)
			return b.Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc( //nolint:quietwatch // The fault is planted.
				func(_ context.Context, obj client.Object) (requests []ctrl.Request) {
					for _, name := range names {
						if name(widget) == obj.GetName() {
							requests = append(requests, ctrl.Request{NamespacedName: key(widget.Name)})
						}
					}
					return requests
				}))
		}
	}
	firstRef := func(w *testapi.Widget) string { return w.Spec.SecretName }
	secondRef := func(w *testapi.Widget) string { return w.Spec.Ref.Name }
	tokens := func(ctx context.Context, c client.Reader, w *testapi.Widget) (text string) {
		for _, name := range []string{firstRef(w), secondRef(w)} {
			source := &corev1.Secret{}
			if c.Get(ctx, key(name), source) == nil {
				text += string(source.Data["token"])
			}
		}
		return text
	}

	It("finds a flag read but not watched", func(ctx SpecContext) {
		flag := func(name string) predicate.Predicate {
			return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
				return e.ObjectOld.(*testapi.Widget).Spec.Flags[name] != e.ObjectNew.(*testapi.Widget).Spec.Flags[name]
			}}
		}
		start(ctx, ofWidget(func(w *testapi.Widget) string {
			if w.Spec.Flags["log"] == "on" { // Only the opposite of "off" shows it.
				return "logging"
			}
			return w.Spec.Flags["dns"]
		}), forWidgets(flag("dns")), forWidgets(predicate.Or(flag("dns"), flag("log"))))
		expectMisses(ctx, []client.Object{widget}, "faulty Widget main spec.flags.log")
	})

	It("finds a Secret read but not watched", func(ctx SpecContext) {
		start(ctx, tokens, forWidgets(), withSecrets(firstRef, secondRef))
		expectMisses(ctx, []client.Object{first}, "faulty Secret first data[token]")
	})

	It("finds a Secret behind a controller-wide generation filter", func(ctx SpecContext) {
		mended := withSecrets(firstRef, secondRef)
		start(ctx, tokens, func(b *ctrl.Builder) *ctrl.Builder { return mended(b).WithEventFilter(generation) }, mended)
		expectMisses(ctx, []client.Object{first}, "faulty Secret first data[token]")
	})

	It("finds a status read through a generation filter", func(ctx SpecContext) {
		start(ctx, ofWidget(func(w *testapi.Widget) string { return w.Status.Phase }),
			forWidgets(generation), forWidgets())
		expectMisses(ctx, []client.Object{widget}, "faulty Widget main status.phase")
	})

	It("puts back a status that an edit of the spec made the server clear", func(ctx SpecContext) {
		service := &corev1.Service{ObjectMeta: ctrl.ObjectMeta{Namespace: namespace, Name: "web"}, Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}},
		}}
		Expect(env.Client.Create(ctx, service)).To(Succeed())
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "web.example"}}
		Expect(env.Client.Status().Update(ctx, service)).To(Succeed())
		Expect(op.Start(within(ctx, patience))).To(Succeed())
		audit(ctx, op, service)
		Expect(env.Client.Get(ctx, key("web"), service)).To(Succeed())
		Expect(service.Status.LoadBalancer.Ingress).To(HaveLen(1))
	})

	It("finds work that is done only after a requeue, and does not call that wake wasted", func(ctx SpecContext) {
		for name, wire := range map[string]wiring{"faulty": forWidgets(), "mended": withSecrets(firstRef)} {
			noted := ""
			Expect(wire(ctrl.NewControllerManagedBy(op.Manager).Named(name)).Complete(
				reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
					if now := tokens(ctx, op.Manager.GetClient(), widget); now != noted {
						noted = now
						return ctrl.Result{RequeueAfter: 30 * time.Second}, nil
					}
					return publish(op, name, tokens)(ctx, request)
				}))).To(Succeed())
		}
		Expect(op.Start(within(ctx, patience))).To(Succeed())
		report := audit(ctx, op, first)
		Expect(lines(missed(report))).To(ConsistOf("faulty Secret first data[token]"))
		Expect(lines(report.Wasted)).NotTo(ContainElement(ContainSubstring("data[token]")))
	})

	It("finds a label read through a generation filter", func(ctx SpecContext) {
		start(ctx, ofWidget(func(w *testapi.Widget) string { return w.Labels["team"] }),
			forWidgets(generation), forWidgets(predicate.Or(generation, predicate.LabelChangedPredicate{})))
		expectMisses(ctx, []client.Object{widget}, "faulty Widget main metadata.labels[team]")
	})

	It("finds a child made with no Owns", func(ctx SpecContext) {
		start(ctx, tokens, forWidgets(), func(b *ctrl.Builder) *ctrl.Builder {
			return forWidgets()(b).Owns(&corev1.ConfigMap{})
		})
		expectMisses(ctx, []client.Object{configMap("faulty"), configMap("mended")},
			"faulty ConfigMap faulty data[view]", "faulty ConfigMap faulty data")
	})

	It("finds a handler that overlooks the second reference", func(ctx SpecContext) {
		start(ctx, tokens, withSecrets(firstRef), withSecrets(firstRef, secondRef))
		expectMisses(ctx, []client.Object{first, second}, "faulty Secret second data[token]")
	})
})
