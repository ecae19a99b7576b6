package envtest_test

import (
	"context"
	"errors"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/pacing"
)

var _ = Describe("Advance", func() {
	var (
		mu   sync.Mutex
		runs map[string]int
	)
	BeforeEach(func() { runs = map[string]int{} })
	// counting gives the reconciler the number of this reconcile of its object, from 1.
	counting := func(result func(name string, n int) (ctrl.Result, error)) reconcile.Func {
		return func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
			mu.Lock()
			defer mu.Unlock()
			runs[req.Name]++
			return result(req.Name, runs[req.Name])
		}
	}
	every := func(d time.Duration) reconcile.Func {
		return counting(func(string, int) (ctrl.Result, error) { return ctrl.Result{RequeueAfter: d}, nil })
	}
	advance := func(ctx context.Context, op *envtest.Operator, d time.Duration) []envtest.Reconcile {
		GinkgoHelper()
		return must(op.Advance(within(ctx, patience), d)).Reconciles
	}
	paced := func(ctx context.Context, policy pacing.Policy, r reconcile.Reconciler) *envtest.Operator {
		GinkgoHelper()
		op := newOperator(ctrl.Options{})
		Expect(builder.ControllerManagedBy(op.Manager).For(&corev1.ConfigMap{}).WithPacing(policy).Complete(r)).To(Succeed())
		Expect(op.Start(within(ctx, patience))).To(Succeed())
		return op
	}

	DescribeTable("runs a poll of one minute 60 times in an hour", func(ctx SpecContext, prioritized bool) {
		opts := ctrl.Options{Controller: config.Controller{UsePriorityQueue: &prioritized}}
		op := startWith(ctx, opts, every(time.Minute))
		step(ctx, op, create(ctx, configMap("a")))
		Expect(advance(ctx, op, time.Hour)).To(HaveLen(60))
		Expect(advance(ctx, op, 20*time.Second)).To(BeEmpty())
		Expect(advance(ctx, op, 40*time.Second)).To(HaveLen(1), "the time adds up")
		Expect(step(ctx, op)).To(envtest.BeQuiet())
	}, Entry("with the priority queue", true), Entry("with the plain queue", false))

	It("runs them in the order of their times", func(ctx SpecContext) {
		op := startWith(ctx, ctrl.Options{}, counting(func(name string, n int) (ctrl.Result, error) {
			return ctrl.Result{RequeueAfter: map[string]time.Duration{"a": 2 * time.Hour, "b": 3 * time.Hour}[name]}, nil
		}))
		step(ctx, op, create(ctx, configMap("a")), create(ctx, configMap("b")))
		var order string
		for _, run := range advance(ctx, op, 5*time.Hour) {
			order += run.Key.Name
		}
		Expect(order).To(Equal("aba"))
	})

	It("reaches a tenth retry whatever the backoff", func(ctx SpecContext) {
		op := paced(ctx, pacing.Policy{MinBackoff: time.Minute, MaxBackoff: time.Minute},
			counting(func(_ string, n int) (ctrl.Result, error) {
				if n <= 10 {
					return ctrl.Result{}, errors.New("not yet")
				}
				return ctrl.Result{}, nil
			}))
		Expect(env.Client.Create(ctx, configMap("a"))).To(Succeed())
		Expect(op.Advance(ctx, 9*time.Minute+30*time.Second)).To(envtest.HaveFailed())
		Expect(op.Advance(ctx, time.Hour)).To(And(HaveField("Reconciles", HaveLen(1)), Not(envtest.HaveFailed())))
	})

	It("runs drift polls, and uses up no burst", func(ctx SpecContext) {
		op := paced(ctx, pacing.Policy{DriftInterval: time.Hour, Jitter: -1, Burst: 2, MinInterval: time.Hour}, idle)
		obj := configMap("a")
		step(ctx, op, create(ctx, obj))
		Expect(advance(ctx, op, 24*time.Hour)).To(HaveLen(24))
		Expect(step(ctx, op, label(ctx, obj, "b"))).To(envtest.HaveReconciled("configmap"))
	})

	It("lets the operator answer what a requeued reconcile writes", func(ctx SpecContext) {
		op := newOperator(ctrl.Options{})
		Expect(forConfigMaps(op).Complete(counting(func(_ string, n int) (ctrl.Result, error) {
			if n == 1 {
				return ctrl.Result{RequeueAfter: 2 * time.Minute}, nil
			}
			return ctrl.Result{}, op.Manager.GetClient().Create(ctx, secret("late"))
		}))).To(Succeed())
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(&corev1.Secret{}).Complete(idle)).To(Succeed())
		Expect(op.Start(ctx)).To(Succeed())
		Expect(step(ctx, op, create(ctx, configMap("a")))).NotTo(envtest.HaveChanged())
		Expect(op.Advance(ctx, 2*time.Minute)).To(And(envtest.HaveChanged("maps"), envtest.HaveReconciled("secret")))
	})

	It("includes a reconcile that is running when it begins", func(ctx SpecContext) {
		began, proceed := make(chan struct{}), make(chan struct{})
		op := startWith(ctx, ctrl.Options{}, func(context.Context, ctrl.Request) (ctrl.Result, error) {
			close(began)
			<-proceed
			return ctrl.Result{}, reconcile.TerminalError(errors.New("invalid"))
		})
		Expect(env.Client.Create(ctx, configMap("a"))).To(Succeed())
		<-began
		activity, err := op.Advance(within(ctx, 100*time.Millisecond), time.Hour)
		close(proceed)
		Expect(err).To(MatchError(ContainSubstring("is reconciling")))
		Expect(activity).To(envtest.HaveReconciled("maps", key("a")))
	})

	It("fails after 10,000 reconciles, and on bad input", func(ctx SpecContext) {
		op := startWith(ctx, ctrl.Options{}, every(time.Minute))
		step(ctx, op, create(ctx, configMap("a")))
		activity, err := op.Advance(ctx, 10_001*time.Minute)
		Expect(err).To(MatchError(ContainSubstring("more than 10000 reconciles")))
		Expect(len(activity.Reconciles)).To(BeNumerically(">=", 10_000))
		Expect(op.Advance(ctx, -time.Second)).Error().To(MatchError(ContainSubstring("negative")))
		Expect(newOperator(ctrl.Options{}).Advance(ctx, 0)).Error().To(MatchError(ContainSubstring("call Start first")))
	})
})
