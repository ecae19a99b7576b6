package envtest_test

import (
	"context"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
)

var _ = Describe("An operator", func() {
	It("outlives the context of its Start, and has a running cache even with no controller", func(ctx SpecContext) {
		op := newOperator(ctrl.Options{})
		starting, cancel := context.WithCancel(ctx)
		Expect(op.Start(starting)).To(Succeed())
		cancel()

		Expect(op.Manager.GetClient().List(ctx, &corev1.ConfigMapList{})).To(Succeed())
		step(ctx, op, create(ctx, configMap("a")))
		Expect(op.Manager.GetClient().Get(ctx, key("a"), &corev1.ConfigMap{})).To(Succeed())
	})

	It("refuses calls out of order", func(ctx SpecContext) {
		op := newOperator(ctrl.Options{})
		Expect(op.During(ctx, nothing)).Error().To(MatchError(ContainSubstring("call Start first")))
		Expect(op.Start(ctx)).To(Succeed())
		Expect(op.Start(ctx)).To(MatchError(ContainSubstring("starts only once")))
		Expect(op.During(ctx, nil)).Error().To(MatchError(ContainSubstring("act is nil")))
		Expect(op.During(ctx, func() error {
			_, err := op.During(ctx, nothing)
			return err
		})).Error().To(MatchError(ContainSubstring("another During is under way")))
		Expect(op.Stop()).To(Succeed())
		Expect(op.During(ctx, nothing)).Error().To(MatchError(ContainSubstring("has stopped")))
		Expect(envtest.NewOperator(nil, ctrl.Options{})).Error().To(MatchError(ContainSubstring("config is nil")))
	})

	It("takes another step after an act that fails or panics", func(ctx SpecContext) {
		op := startWith(ctx, ctrl.Options{}, idle)
		refused := errors.New("refused")
		Expect(op.During(ctx, func() error { return refused })).Error().To(MatchError(refused))
		Expect(func() { step(ctx, op, func() error { panic("no") }) }).To(PanicWith("no"))
		Expect(step(ctx, op, create(ctx, configMap("a"))).Reconciles).To(HaveLen(1))
	})

	It("reports a manager that fails", func(ctx SpecContext) {
		op := must(envtest.NewOperator(proxy.Config, ctrl.Options{}))
		broken := errors.New("broken")
		Expect(op.Start(ctx)).To(Succeed())
		Expect(op.Manager.Add(manager.RunnableFunc(func(context.Context) error { return broken }))).To(Succeed())
		Eventually(func() error {
			_, err := op.During(ctx, nothing)
			return err
		}).Within(patience).Should(MatchError(broken))
		Expect(op.Stop()).To(MatchError(broken))
	})

	It("refuses a controller that it could not follow", func() {
		op := newOperator(ctrl.Options{})
		_, err := controller.NewTyped("words", op.Manager, controller.TypedOptions[string]{
			Reconciler: reconcile.TypedFunc[string](nil),
		})
		Expect(err).To(MatchError(ContainSubstring(`controller "words" has its own request type`)))

		inner := must(controller.NewUnmanaged("inner", controller.Options{
			Reconciler: idle, SkipNameValidation: ptr.To(true),
		}))
		Expect(op.Manager.Add(struct{ controller.Controller }{inner})).
			To(MatchError(ContainSubstring("cannot see inside")))
	})

	It("keeps the check for unique names if asked", func() {
		op := newOperator(ctrl.Options{Controller: config.Controller{SkipNameValidation: ptr.To(false)}})
		Expect(forConfigMaps(op).Named(namespace).Complete(idle)).To(Succeed())
		Expect(forConfigMaps(op).Named(namespace).Complete(idle)).To(MatchError(ContainSubstring("already exists")))
	})

	It("counts writes through the user's own HTTP client, and only with the run's context", func(spec SpecContext) {
		var op *envtest.Operator
		opts := ctrl.Options{Client: client.Options{HTTPClient: must(rest.HTTPClientFor(proxy.Config))}}
		op = startWith(spec, opts, func(ctx context.Context, _ reconcile.Request) (ctrl.Result, error) {
			c := op.Manager.GetClient()
			return ctrl.Result{}, errors.Join(
				c.Create(ctx, secret("a")), c.Update(ctx, secret("a")), c.Delete(ctx, secret("a")),
				c.Create(spec, secret("uncounted")),
			)
		})
		Expect(step(spec, op, create(spec, configMap("a"))).Reconciles).To(ConsistOf(HaveField("Writes", 3)))
	})
})
