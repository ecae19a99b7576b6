package builder_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("an ordinary operator", func() {
	var op *envtest.Operator
	var c client.Client
	var w *testapi.Widget
	var script atomic.Pointer[Act]
	var poke func(client.Object)
	var ran chan error

	BeforeEach(func(ctx SpecContext) {
		script.Store(nil)
		w = Widget("w", testapi.Spec{})
		Do(ctx, Create(w))
	})
	start := func(ctx context.Context, chain func(*builder.Builder), configure ...func(*manager.Options)) {
		op, ran = NewOperator(configure...), make(chan error, 100)
		c = op.Manager.GetClient()
		b := widgets(op, noStatus).Owns(&corev1.ConfigMap{})
		chain(b)
		poke = pokeable(b)
		run(ctx, op, b, reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			if act := script.Swap(nil); act != nil {
				ran <- (*act)(ctx)
			}
			return reconcile.Result{}, nil
		}))
	}
	// begin asks for a reconcile that runs the act, and once also waits for it.
	begin := func(act Act) {
		script.Store(&act)
		poke(w)
	}
	once := func(act Act) error {
		begin(act)
		return <-ran
	}
	settle := func(ctx context.Context, act Act) {
		GinkgoHelper()
		for range 3 {
			Expect(once(act)).To(Succeed())
			Step(ctx, op)
		}
	}
	nothing := func(context.Context) error { return nil }
	waiting := func(*builder.Builder) {}
	skipping := func(b *builder.Builder) { b.SkipNoOpWrites() }
	updateChild := func(ctx context.Context) error {
		child := ConfigMap("child")
		return cmp.Or(c.Get(ctx, KeyOf(child), child), c.Update(ctx, child))
	}

	for name, chain := range map[string]func(*builder.Builder){"without skipping": waiting, "with skipping": skipping} {
		Describe(name, func() {
			It("does not conflict with its own status write", func(ctx SpecContext) {
				start(ctx, chain)
				repairing := func(repair bool) Act {
					return func(ctx context.Context) error {
						own := &testapi.Widget{}
						err := c.Get(ctx, KeyOf(w), own)
						own.Status.ObservedGeneration = own.Generation
						if err = cmp.Or(err, c.Status().Update(ctx, own)); err != nil || !repair {
							return err
						}
						own.Status.Phase = "Repairing"
						return cmp.Or(c.Status().Update(ctx, own), c.Create(ctx, ConfigMap("child")))
					}
				}
				settle(ctx, repairing(false))
				Expect(once(repairing(true))).To(Succeed())
			})

			It("keeps the later of two status patches", func(ctx SpecContext) {
				start(ctx, chain)
				phase := func(phase string) Act {
					return func(ctx context.Context) error {
						body := fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase)
						return c.Status().Patch(ctx, Widget("w", testapi.Spec{}), client.RawPatch(types.MergePatchType, body))
					}
				}
				settle(ctx, phase("Running"))
				Expect(once(func(ctx context.Context) error {
					return cmp.Or(phase("Running")(ctx), phase("Degraded")(ctx), c.Create(ctx, ConfigMap("child")))
				})).To(Succeed())
				Expect(Live(ctx, w).Status.Phase).To(Equal("Degraded"))
			})

			It("cleans up with a detached context after its reconcile has timed out", func(ctx SpecContext) {
				Do(ctx, Create(ConfigMap("child")), Create(ConfigMap("lock")))
				start(ctx, func(b *builder.Builder) {
					chain(b.WithOptions(controller.Options{ReconciliationTimeout: 2 * time.Second}))
				})
				settle(ctx, updateChild)
				Expect(once(func(ctx context.Context) error {
					err := updateChild(ctx)
					<-ctx.Done()
					return cmp.Or(err, c.Delete(context.WithoutCancel(ctx), ConfigMap("lock")))
				})).To(Succeed())
			})

			It("writes from a goroutine after a reconcile that met a conflict", func(ctx SpecContext) {
				child := ConfigMap("child")
				Do(ctx, Create(child))
				start(ctx, chain)
				settle(ctx, updateChild)
				var kept context.Context
				func() {
					defer Proxy.HoldWatches()()
					Do(ctx, Relabel(child, "a", "b"))
					Expect(once(func(ctx context.Context) error {
						kept = ctx
						return cmp.Or(updateChild(ctx), c.Create(ctx, ConfigMap("other")))
					})).To(MatchError(apierrors.IsConflict, "IsConflict"))
				}()
				Step(ctx, op)
				settle(ctx, updateChild)
				Expect(c.Create(kept, ConfigMap("result"))).To(Succeed())
			})
		})
	}

	It("makes no second child after a write that its NewCache leaves out", func(ctx SpecContext) {
		mine := labels.Set{"mine": "yes"}
		start(ctx, waiting, func(opts *manager.Options) {
			opts.NewCache = func(cfg *rest.Config, o cache.Options) (cache.Cache, error) {
				o.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: mine.AsSelector()}}
				return cache.New(cfg, o)
			}
		})
		Expect(once(func(ctx context.Context) error { return c.Create(ctx, ConfigMap("unlabelled")) })).To(Succeed())
		Expect(once(nothing)).To(Succeed())

		var created atomic.Int32
		ensure := func(ctx context.Context) error {
			var children corev1.ConfigMapList
			if err := c.List(ctx, &children); err != nil || len(children.Items) > 0 {
				return err
			}
			created.Add(1)
			return c.Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, GenerateName: "child-", Labels: mine},
			})
		}
		Proxy.DelayWatches(500 * time.Millisecond)
		Expect(cmp.Or(once(ensure), once(ensure))).To(Succeed())
		Expect(created.Load()).To(BeEquivalentTo(1))
	})

	for _, namespaces := range []int{1, 2} {
		It(fmt.Sprint("goes on if its child went before the reply, in namespaces: ", namespaces), func(ctx SpecContext) {
			start(ctx, waiting, []func(*manager.Options){AlsoCaching("default")}[:namespaces-1]...)
			Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodPost {
					next.ServeHTTP(rw, r)
					return
				}
				reply := httptest.NewRecorder()
				next.ServeHTTP(reply, r)
				_ = Delete(ConfigMap("child"))(r.Context())
				time.Sleep(500 * time.Millisecond)
				for name, values := range reply.Header() {
					rw.Header()[name] = values
				}
				rw.WriteHeader(reply.Code)
				_, _ = rw.Write(reply.Body.Bytes())
			})
			Expect(once(func(ctx context.Context) error { return c.Create(ctx, ConfigMap("child")) })).To(Succeed())
			begin(nothing)
			Eventually(ran).Should(Receive())
		})
	}

	It("does not wait for a Pod that had left the field selector of a DeleteAllOf", func(ctx SpecContext) {
		pod := &corev1.Pod{ObjectMeta: Meta("pod")}
		pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "main"}}
		Do(ctx, Create(pod))
		start(ctx, func(b *builder.Builder) { b.Owns(&corev1.Pod{}) })
		func() {
			defer Proxy.HoldWatches()()
			Do(ctx, EditStatus(pod, func() { pod.Status.Phase = corev1.PodRunning }))
			Expect(once(func(ctx context.Context) error {
				pending := client.MatchingFields{"status.phase": "Pending"}
				return c.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(Namespace), pending)
			})).To(Succeed())
		}()
		begin(nothing)
		Eventually(ran).Should(Receive())
	})

	It("does not wait for other namespaces after a DeleteAllOf through a namespaced client", func(ctx SpecContext) {
		mine := client.MatchingLabels{"test": Namespace}
		foreign := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: Namespace, Labels: mine}}
		Do(ctx, Create(foreign))
		start(ctx, waiting, AlsoCaching("default"), func(opts *manager.Options) {
			opts.NewClient = func(cfg *rest.Config, o client.Options) (client.Client, error) {
				return client.NewNamespacedClient(Must(client.New(cfg, o)), Namespace), nil
			}
		})
		Expect(once(func(ctx context.Context) error { return c.DeleteAllOf(ctx, &corev1.ConfigMap{}, mine) })).To(Succeed())
		begin(nothing)
		Eventually(ran).Should(Receive())
	})

	It("does not see a child again that it created and then removed with DeleteAllOf", func(ctx SpecContext) {
		start(ctx, waiting)
		Proxy.DelayWatches(2 * time.Second)
		Expect(once(func(ctx context.Context) error {
			err := c.Create(ctx, ConfigMap("child"))
			time.Sleep(time.Second)
			return cmp.Or(err, c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(Namespace)))
		})).To(Succeed())
		Expect(once(func(ctx context.Context) error {
			return c.Get(ctx, KeyOf(ConfigMap("child")), &corev1.ConfigMap{})
		})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
})
