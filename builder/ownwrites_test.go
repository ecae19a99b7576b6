package builder_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("IgnoreOwnWrites", func() {
	var op *envtest.Operator
	var c client.Client
	var owner, second *testapi.Gadget
	var child *testapi.Widget
	var script chan Act

	// The controller "quiet" runs the script when it is next woken. "other" has the same requests, and never writes.
	start := func(ctx context.Context, opts ...builder.OwnsOption) {
		gadgets := func(name string, opts ...builder.OwnsOption) *builder.Builder {
			return builder.ControllerManagedBy(op.Manager).Named(name).For(owner).Owns(child, opts...)
		}
		Expect(gadgets("other", builder.IgnoreOwnWrites()).Complete(Idle)).To(Succeed())
		run(ctx, op, gadgets("quiet", append(opts, builder.MatchEveryOwner)...),
			reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				select {
				case act := <-script:
					return reconcile.Result{}, act(ctx)
				default:
					return reconcile.Result{}, nil
				}
			}))
	}
	// runsOf does the acts in one reconcile of the owner, and counts the runs of "quiet" for it.
	runsOf := func(ctx context.Context, acts ...Act) (count int) {
		GinkgoHelper()
		script <- func(ctx context.Context) error {
			for _, act := range acts {
				if err := act(ctx); err != nil {
					return err
				}
			}
			return nil
		}
		for _, r := range Step(ctx, op, Edit(owner, func() { owner.Spec.Size++ })).Reconciles {
			Expect(r.Err).NotTo(HaveOccurred())
			if r.Controller == "quiet" && r.Key == KeyOf(owner) {
				count++
			}
		}
		return count
	}
	BeforeEach(func(ctx SpecContext) {
		op, script, child = NewOperator(), make(chan Act, 1), Widget("child", testapi.Spec{Value: "old"})
		child.Spec.SecretName = "first"
		c = op.Manager.GetClient()
		owner, second = &testapi.Gadget{ObjectMeta: Meta("owner")}, &testapi.Gadget{ObjectMeta: Meta("second")}
		Do(ctx, Create(owner), Create(second))
		Expect(controllerutil.SetControllerReference(owner, child, c.Scheme())).To(Succeed())
		Expect(controllerutil.SetOwnerReference(second, child, c.Scheme())).To(Succeed())
		Do(ctx, Create(child))
	})

	update := func(ctx context.Context) error {
		child.Spec.Value += "er"
		return c.Update(ctx, child)
	}
	patch := func(kind types.PatchType, body string) Act {
		return func(ctx context.Context) error { return c.Patch(ctx, child, client.RawPatch(kind, []byte(body))) }
	}
	setValue := patch(types.MergePatchType, `{"spec":{"value":"new"}}`)
	applied := func(name, part string) *unstructured.Unstructured {
		u := &unstructured.Unstructured{Object: map[string]any{part: map[string]any{"value": "applied"}}}
		u.SetGroupVersionKind(testapi.GroupVersion.WithKind("Widget"))
		u.SetNamespace(Namespace)
		u.SetName(name)
		u.SetOwnerReferences(child.OwnerReferences)
		return u
	}
	apply := func(name string) Act {
		return func(ctx context.Context) error {
			return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied(name, "spec")),
				client.FieldOwner("quiet"), client.ForceOwnership)
		}
	}
	create := func(meta metav1.ObjectMeta) Act {
		return func(ctx context.Context) error {
			meta.Namespace, meta.OwnerReferences = Namespace, child.OwnerReferences
			return c.Create(ctx, &testapi.Widget{ObjectMeta: meta})
		}
	}
	foreign := func(ctx context.Context) error { return Resize(child)(ctx) }
	// unseen leaves the reconciler's copy stale, so that a patch with no effect returns a version that is new to it.
	unseen := func(change func(*testapi.Spec)) Act {
		return func(ctx context.Context) error {
			theirs := child.DeepCopy()
			return Edit(theirs, func() { change(&theirs.Spec) })(ctx)
		}
	}
	keepValue := patch(types.MergePatchType, `{"spec":{"value":"old"}}`)

	DescribeTable("each kind of write", func(ctx SpecContext, runs int, opts ...builder.OwnsOption) {
		start(ctx, opts...)
		for name, write := range map[string]Act{
			"create":         create(metav1.ObjectMeta{Name: "made"}),
			"generated name": create(metav1.ObjectMeta{GenerateName: "made-"}),
			"update":         update,
			"merge patch":    setValue,
			"JSON patch":     patch(types.JSONPatchType, `[{"op":"add","path":"/spec/size","value":7}]`),
			"locked patch": func(ctx context.Context) error {
				from := client.MergeFromWithOptions(child.DeepCopy(), client.MergeFromWithOptimisticLock{})
				child.Spec.SecretName = "s"
				return c.Patch(ctx, child, from)
			},
			"apply that creates": apply("applied"),
			"apply":              apply("child"),
			"status update": func(ctx context.Context) error {
				child.Status.Heartbeat++
				return c.Status().Update(ctx, child)
			},
			"status patch": func(ctx context.Context) error {
				return c.Status().Patch(ctx, child, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Up"}}`)))
			},
			"status apply": func(ctx context.Context) error {
				return c.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(applied("child", "status")),
					client.FieldOwner("quiet"))
			},
		} {
			Live(ctx, child)
			Expect(runsOf(ctx, write)).To(Equal(runs), name)
		}
	},
		Entry("costs one reconcile", 1, builder.IgnoreOwnWrites()),
		Entry("costs two without it", 2),
	)

	var release func()
	hold := func(context.Context) error {
		release = Proxy.HoldWatches()
		return nil
	}
	resume := func(context.Context) error {
		release()
		return nil
	}
	relist := func(ctx context.Context) error {
		Proxy.ExpireWatches()
		return resume(ctx)
	}
	// answer lets the act's write take effect, and tells its client of a failure.
	answer := func(code int, act Act) Act {
		return func(ctx context.Context) error {
			Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodGet {
					defer rw.WriteHeader(code)
					rw = httptest.NewRecorder()
				}
				next.ServeHTTP(rw, r)
			})
			defer Proxy.Intercept(nil)
			if act(ctx) == nil {
				return errors.New("the write did not fail")
			}
			return nil
		}
	}

	DescribeTable("still wakes", func(ctx SpecContext, acts ...Act) {
		start(ctx, builder.IgnoreOwnWrites())
		Expect(runsOf(ctx, acts...)).To(BeNumerically(">", 1))
	},
		Entry("for another writer just before", hold, foreign, update, resume),
		Entry("for another writer just after", hold, update, foreign, resume),
		Entry("for a patch that changed nothing", hold, unseen(func(s *testapi.Spec) { s.Size++ }), keepValue, resume),
		Entry("for a removal that its patch did not name",
			hold, unseen(func(s *testapi.Spec) { s.SecretName = "" }), keepValue, resume),
		Entry("for the change that made its write fail", hold, func(ctx context.Context) error {
			if err := Resize(child.DeepCopy())(ctx); err != nil {
				return err
			}
			if !apierrors.IsConflict(update(ctx)) {
				return errors.New("the write met no conflict")
			}
			return nil
		}, resume),
		Entry("for a write that failed, yet took effect", answer(http.StatusInternalServerError, update)),
		Entry("for a write that timed out", answer(http.StatusGatewayTimeout, setValue)),
		Entry("for an update merged with another change by a relist", hold, foreign, update, relist),
		Entry("for a patch merged with another change by a relist", hold, foreign, setValue, relist),
		Entry("for its own change of finalizers", patch(types.MergePatchType, `{"metadata":{"finalizers":["a.b/c"]}}`)),
		Entry("for its own deletion", func(ctx context.Context) error { return c.Delete(ctx, child) }),
	)

	It("drops an echo that comes after its run, for a child from the first list too", func(ctx SpecContext) {
		start(ctx, builder.IgnoreOwnWrites())
		Proxy.DelayWatches(100 * time.Millisecond)
		Expect(runsOf(ctx, setValue)).To(Equal(1))
		Expect(runsOf(ctx, update)).To(Equal(1))
	})

	It("cannot vouch for an unlocked patch through a metadata-only watch", func(ctx SpecContext) {
		start(ctx, builder.IgnoreOwnWrites(), builder.OnlyMetadata)
		Expect(runsOf(ctx, update)).To(Equal(1))
		Expect(runsOf(ctx, setValue)).To(Equal(2))
	})

	It("wakes other controllers, and the other owners of a shared child", func(ctx SpecContext) {
		poke := Secret("poke")
		Expect(builder.ControllerManagedBy(op.Manager).Named("writer").For(owner).
			Owns(child, builder.IgnoreOwnWrites(), builder.MatchEveryOwner).Watches(poke, handlers.EnqueueKey(KeyOf(owner))).
			Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				if own := Secret("poke"); c.Get(ctx, KeyOf(own), own) != nil || child.Spec.Value != "old" {
					return reconcile.Result{}, nil
				}
				return reconcile.Result{}, update(ctx)
			}))).To(Succeed())
		start(ctx, builder.IgnoreOwnWrites())
		Expect(Step(ctx, op, Create(poke))).To(And(
			WakeOnly("writer", owner, second), WakeOnly("quiet", owner, second), WakeOnly("other", owner), RunTimes(5)))
	})

	It("drops only status writes on For", func(ctx SpecContext) {
		run(ctx, op, widgets(op, builder.When(predicates.AnythingChanged()), builder.IgnoreOwnWrites()),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				if w.Spec.Value == "" {
					w.Spec.Value = "default"
					return c.Update(ctx, w)
				}
				w.Status.ObservedGeneration = w.Generation
				return c.Status().Update(ctx, w)
			}))
		Expect(Step(ctx, op, Resize(child))).To(RunTimes(1))
		Expect(Step(ctx, op, Beat(child))).To(RunTimes(1))
		Expect(Step(ctx, op, Edit(child, func() { child.Spec.Value = "" }))).To(RunTimes(2))
		Expect(Live(ctx, child).Status.ObservedGeneration).To(Equal(child.Generation))
	})
})
