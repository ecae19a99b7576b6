package envtest_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
)

var _ = Describe("During", func() {
	It("reports what a change woke, and nothing from before", func(ctx SpecContext) {
		Expect(create(ctx, configMap("old"))()).To(Succeed())
		op := startWith(ctx, ctrl.Options{}, idle)

		Expect(step(ctx, op, create(ctx, configMap("new"))).Reconciles).
			To(Equal([]envtest.Reconcile{{Controller: "maps", Key: key("new")}}))
		Expect(op.During(ctx, create(ctx, secret("unwatched")))).To(envtest.BeQuiet("maps"))
	})

	It("follows a chain of controllers with watches a second late, and counts writes", func(ctx SpecContext) {
		op := newOperator(ctrl.Options{})
		copier := reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			if err := op.Manager.GetAPIReader().Get(ctx, req.NamespacedName, &corev1.ConfigMap{}); err != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{}, op.Manager.GetClient().Create(ctx, secret(req.Name))
		})
		Expect(forConfigMaps(op).Complete(copier)).To(Succeed())
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(&corev1.Secret{}).Complete(idle)).To(Succeed())
		Expect(op.Start(ctx)).To(Succeed())
		proxy.DelayWatches(time.Second)

		Expect(step(ctx, op, create(ctx, configMap("a"))).Reconciles).To(Equal([]envtest.Reconcile{
			{Controller: "maps", Key: key("a"), Writes: 1},
			{Controller: "secret", Key: key("a")},
		}))
	})

	It("reports a short-lived object with watches a second late", func(ctx SpecContext) {
		op := startWith(ctx, ctrl.Options{}, idle)
		proxy.DelayWatches(time.Second)

		brief := configMap("brief")
		Expect(step(ctx, op, create(ctx, brief), remove(ctx, brief), create(ctx, secret("later")))).
			To(envtest.HaveReconciled("maps", key("brief")))
		proxy.DelayWatches(0)
		Expect(step(ctx, op, create(ctx, configMap("next")))).NotTo(envtest.HaveReconciled("maps", key("brief")))
	})

	It("waits for a slow handler, also over a short-lived object", func(ctx SpecContext) {
		op := newOperator(ctrl.Options{})
		Expect(forConfigMaps(op).WithEventFilter(slowly()).Complete(idle)).To(Succeed())
		Expect(op.Start(ctx)).To(Succeed())

		brief := configMap("brief")
		Expect(step(ctx, op, create(ctx, brief), remove(ctx, brief)).Reconciles).NotTo(BeEmpty())
		Expect(step(ctx, op, create(ctx, configMap("a"))).Reconciles).To(ConsistOf(HaveField("Key", key("a"))))
	})

	It("waits for all that a second list replays", func(ctx SpecContext) {
		changed, gone := configMap("a-changed"), configMap("gone")
		for _, obj := range []client.Object{changed, gone, configMap("same"), configMap("same-too")} {
			Expect(create(ctx, obj)()).To(Succeed())
		}
		op := newOperator(ctrl.Options{})
		Expect(forConfigMaps(op).WithEventFilter(slowly()).Complete(idle)).To(Succeed())
		Expect(op.Start(ctx)).To(Succeed())
		expire := func() error { proxy.ExpireWatches(); return nil }

		release := proxy.HoldWatches()
		Expect(step(ctx, op, remove(ctx, gone), label(ctx, changed, "new"), expire)).
			To(envtest.HaveReconciled("maps", key("a-changed"), key("gone"), key("same"), key("same-too")))
		release()
		Expect(step(ctx, op, expire).Reconciles).To(HaveLen(3))
	})

	It("outlasts lists that fail for a while", func(ctx SpecContext) {
		op := startWith(ctx, ctrl.Options{}, idle)
		var requests atomic.Int32
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if requests.Add(1) <= 2 {
				http.Error(w, "down", http.StatusInternalServerError)
				return
			}
			next.ServeHTTP(w, r)
		})
		Expect(step(ctx, op, create(ctx, configMap("a")))).To(envtest.HaveReconciled("maps", key("a")))
		Expect(requests.Load()).To(BeNumerically(">", 2))
	})

	Describe("names what was busy when the context ends", func() {
		// failure makes a step whose context ends half a second after its act.
		failure := func(ctx context.Context, op *envtest.Operator, act func() error) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			_, err := op.During(ctx, func() error {
				defer time.AfterFunc(500*time.Millisecond, cancel)
				return act()
			})
			Expect(err).To(MatchError(context.Canceled))
			return err
		}

		It("a reconcile", func(ctx SpecContext) {
			began := make(chan struct{})
			op := startWith(ctx, ctrl.Options{}, func(ctx context.Context, _ reconcile.Request) (ctrl.Result, error) {
				close(began)
				<-ctx.Done()
				return ctrl.Result{}, nil
			})
			Expect(failure(ctx, op, func() error {
				Expect(create(ctx, configMap("stuck"))()).To(Succeed())
				<-began
				return nil
			})).To(MatchError(ContainSubstring(`controller "maps" is reconciling %s/stuck`, namespace)))
		})

		It("an event that does not arrive", func(ctx SpecContext) {
			op := startWith(ctx, ctrl.Options{}, idle)
			defer proxy.HoldWatches()()
			Expect(failure(ctx, op, create(ctx, configMap("a")))).
				To(MatchError(ContainSubstring("the ConfigMap informer has yet to receive an event")))
		})

		It("a list that is refused", func(ctx SpecContext) {
			op := startWith(ctx, ctrl.Options{}, idle)
			Expect(failure(ctx, op, func() error {
				proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					if strings.HasSuffix(r.URL.Path, "/configmaps") {
						http.Error(w, "not for you", http.StatusForbidden)
						return
					}
					next.ServeHTTP(w, r)
				})
				return nil
			})).To(MatchError(ContainSubstring("cannot list ConfigMap (not for you")))
		})
	})
})

// slowly passes every event, long after the store has it.
func slowly() predicate.Predicate {
	return predicate.NewPredicateFuncs(func(client.Object) bool {
		time.Sleep(100 * time.Millisecond)
		return true
	})
}
