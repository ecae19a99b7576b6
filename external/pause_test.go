package external_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

var _ = Describe("the pause after a failed Create", func() {
	var (
		op      *envtest.Operator
		trigger *handlers.Trigger
		parent  *corev1.Secret
		ready   atomic.Bool
	)
	// Nothing but an event can end a pause of an hour.
	hour := pacing.Policy{MinBackoff: time.Hour, MinPollInterval: time.Hour, Burst: -1}

	// run starts a controller whose Create is refused until ready is set, and creates w.
	run := func(ctx context.Context, policy pacing.Policy, refusal error, wire func(*builder.Builder)) {
		GinkgoHelper()
		ready.Store(false)
		op, parent, w.Spec.SecretName = NewOperator(), Secret("parent"), "parent"
		sky.onCreate = func(ctx context.Context, _ int, create func() string) (string, error) {
			if err := op.Manager.GetClient().Get(ctx, KeyOf(parent), &corev1.Secret{}); err != nil || !ready.Load() {
				return "", external.Rejected(refusal)
			}
			return create(), nil
		}
		trigger = Must(handlers.NewTrigger(op.Manager, &widget{}, func(w *widget) []string { return []string{w.Name} }))
		b := builder.ControllerManagedBy(op.Manager).For(&widget{}).WatchesRawSource(trigger).WithPacing(policy)
		wire(b)
		Expect(b.Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
		Do(ctx, Create(parent))
		Start(ctx, op)
		Do(ctx, Create(w))
		Eventually(condition(ctx, "Synced")).Should(HaveField("Message", ContainSubstring(refusal.Error())))
		Step(ctx, op) // The condition is visible before the reconcile that wrote it has ended.
	}
	plain := func(*builder.Builder) {}
	notReady := pacing.Waiting("for the parent")

	DescribeTable("is ended by", func(ctx SpecContext, wire func(*builder.Builder), cause func() Act) {
		run(ctx, hour, notReady, wire)
		Expect(sky.creates()).To(Equal(1), "the attempt's own annotations do not end it")

		Step(ctx, op, cause())
		Expect(sky.creates()).To(Equal(2), "one cause allows one attempt")

		ready.Store(true)
		Step(ctx, op, cause())
		Expect(condition(ctx, "Ready")().Status).To(Equal(metav1.ConditionTrue))
		Expect(Log.Lines(`"level":"error"`)).To(BeEmpty(), "a rejection that is Waiting is no error")
	},
		Entry("a referenced object",
			func(b *builder.Builder) { b.WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName")) },
			func() Act { return Rotate(parent) }),
		Entry("a tracked read", func(b *builder.Builder) { b.WatchesReads() }, func() Act { return Rotate(parent) }),
		Entry("an edit of the spec", plain, func() Act { return Resize(w) }),
		Entry("another writer's status", plain, func() Act { return Beat(w) }),
		Entry("reconcile-requested-at", plain, func() Act {
			return Annotate(w, "quietwatch.dev/reconcile-requested-at", fmt.Sprint(sky.creates()))
		}),
		Entry("a trigger", plain, func() Act {
			return func(ctx context.Context) error {
				_, err := trigger.Notify(ctx, w.Name)
				return err
			}
		}),
	)

	It("is ended by a referenced object after an error too", func(ctx SpecContext) {
		run(ctx, hour, errCloud, func(b *builder.Builder) {
			b.WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName"))
		})
		ready.Store(true)
		Do(ctx, Rotate(parent))
		expectOwns(ctx, "r-2")
	})

	It("passes in a test's Advance", func(ctx SpecContext) {
		run(ctx, hour, errCloud, plain)
		Expect(op.Advance(ctx, 50*time.Minute)).NotTo(envtest.HaveWritten())
		Expect(op.Advance(ctx, 20*time.Minute)).To(envtest.HaveFailed())
		Expect(sky.creates()).To(Equal(2))
	})

	It("is not ended by a change that wakes nobody", func(ctx SpecContext) {
		run(ctx, hour, notReady, plain)
		ready.Store(true)
		Step(ctx, op, Rotate(parent))
		Expect(sky.creates()).To(Equal(1))
	})

	It("follows MinBackoff and MaxBackoff", func(ctx SpecContext) {
		const pause = 60 * time.Millisecond
		run(ctx, pacing.Policy{MinBackoff: pause, MaxBackoff: pause, Burst: -1}, errCloud, plain)
		// With the default backoff, so many attempts would take more than an hour.
		Eventually(sky.creates).Should(BeNumerically(">=", 25))
		sky.with(func() {
			for i := range 24 {
				Expect(sky.calls[i+1].Sub(sky.calls[i])).To(BeNumerically(">=", pause))
			}
		})
	})
})

var _ = Describe("a pause of an hour", func() {
	// expectPause refuses each Create with a text of its own, as a cloud does that quotes a request id.
	expectPause := func(ctx context.Context, op *envtest.Operator, b *builder.Builder) {
		GinkgoHelper()
		sky.onCreate = func(_ context.Context, n int, _ func() string) (string, error) {
			return "", external.Rejected(pacing.Waiting("over quota (request %d)", n))
		}
		Expect(b.WithPacing(pacing.Policy{MinPollInterval: time.Hour}).
			Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Create(w))
		Expect(sky.creates()).To(Equal(1), "calls of Create")
	}

	It("holds if the cache drops kubectl's annotation", func(ctx SpecContext) {
		w.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}
		op := NewOperator(func(opts *manager.Options) {
			opts.Cache.DefaultTransform = func(in any) (any, error) {
				if obj, ok := in.(client.Object); ok {
					delete(obj.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
				}
				return in, nil
			}
		})
		expectPause(ctx, op, builder.ControllerManagedBy(op.Manager).For(&widget{}))
	})

	It("holds without Instrument", func(ctx SpecContext) {
		op := NewPlainOperator()
		expectPause(ctx, op, builder.ControllerManagedBy(op.Manager).For(&widget{}))
	})

	It("holds without Instrument, when Watches stands in for For", func(ctx SpecContext) {
		w.Finalizers = []string{finalizer}
		op := NewPlainOperator()
		expectPause(ctx, op, builder.ControllerManagedBy(op.Manager).Named("watches").
			Watches(&widget{}, &handler.EnqueueRequestForObject{}))
	})

	It("holds for two objects whose Create lists their kind", func(ctx SpecContext) {
		op := NewOperator()
		sky.onCreate = func(ctx context.Context, n int, _ func() string) (string, error) {
			if err := op.Manager.GetClient().List(ctx, &testapi.WidgetList{}); err != nil {
				return "", external.Rejected(err)
			}
			return "", external.Rejected(pacing.Waiting("over quota (request %d)", n))
		}
		Expect(builder.ControllerManagedBy(op.Manager).For(&widget{}).WatchesReads().
			WithPacing(pacing.Policy{MinPollInterval: time.Hour}).
			Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Create(w), Create(Widget("sibling", testapi.Spec{})))
		// Each may be woken by the other's arrival, finalizer and first status.
		Expect(sky.creates()).To(BeNumerically("<=", 8), "calls of Create")
	})

	It("holds in the plain case", func(ctx SpecContext) {
		op := NewOperator()
		expectPause(ctx, op, builder.ControllerManagedBy(op.Manager).For(&widget{}))
	})
})

var _ = Describe("outside this module's builder, the pause", func() {
	const failures = 15 // They make a pause of over a minute.
	var guard *external.Guard[*widget]
	fail := func(ctx context.Context, duringLast ...Act) {
		GinkgoHelper()
		sky.onCreate = func(ctx context.Context, n int, _ func() string) (string, error) {
			if n == failures {
				Do(ctx, duringLast...)
			}
			return "", external.Rejected(errCloud)
		}
		guard = newGuard(neither)
		Do(ctx, Create(w))
		for range failures {
			Do(ctx, Resize(w))
			Expect(guard.Create(ctx, w)).Error().To(MatchError(errCloud))
		}
		Expect(sky.creates()).To(Equal(failures))
	}

	It("is ended by an edit of a label", func(ctx SpecContext) {
		fail(ctx)
		Do(ctx, Relabel(w, "team", "a"))
		_, _ = guard.Create(ctx, Live(ctx, w))
		Expect(sky.creates()).To(Equal(failures + 1))
	})

	It("is ended by an annotation that was set during the failed Create", func(ctx SpecContext) {
		fail(ctx, Annotate(same(), "quietwatch.dev/reconcile-requested-at", "now"))
		_, _ = guard.Create(ctx, Live(ctx, w))
		Expect(sky.creates()).To(Equal(failures + 1))
	})
})
