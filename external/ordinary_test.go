package external_test

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	upstream "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/external"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

// hooked lets a test act before the operator patches an object. Writes of the status pass.
type hooked struct {
	client.Client
	beforePatch func() error
	afterGet    func(client.Object)
}

func (c hooked) Patch(ctx context.Context, obj client.Object, p client.Patch, opts ...client.PatchOption) error {
	if c.beforePatch != nil {
		if err := c.beforePatch(); err != nil {
			return err
		}
	}
	return c.Client.Patch(ctx, obj, p, opts...)
}

func (c hooked) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := c.Client.Get(ctx, key, obj, opts...)
	if err == nil && c.afterGet != nil {
		c.afterGet(obj)
	}
	return err
}

func (c hooked) install(opts *manager.Options) {
	opts.NewClient = func(config *rest.Config, o client.Options) (_ client.Client, err error) {
		c.Client, err = client.New(config, o)
		return c, err
	}
}

var _ = Describe("in ordinary use", func() {
	DescribeTable("a webhook that is down causes no hot loop", func(ctx SpecContext, ours bool) {
		tries := make(chan time.Time, 1000)
		down := hooked{beforePatch: func() error {
			tries <- time.Now()
			return apierrors.NewInternalError(errors.New("failed calling webhook"))
		}}
		w.Finalizers = []string{finalizer} // as after an earlier rejection
		if ours {
			op := NewOperator(down.install)
			Expect(builder.ControllerManagedBy(op.Manager).For(&widget{}).
				Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
			Start(ctx, op)
		} else {
			op := NewPlainOperator(down.install)
			Expect(upstream.ControllerManagedBy(op.Manager).For(&widget{}).
				Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
			Start(ctx, op)
		}
		Do(ctx, Create(w))
		Eventually(func() int { return len(tries) }).Should(BeNumerically(">=", 9))
		for range 7 {
			<-tries
		}
		eighth := <-tries
		Expect((<-tries).Sub(eighth)).To(BeNumerically(">=", 5*time.Millisecond<<6))
	}, Entry("with this builder", true), Entry("with upstream's", false))

	It("a late resource is found while it makes each new attempt fail", func(ctx SpecContext) {
		crash(ctx, false)
		attempt := w.Annotations[attemptKey]
		sky.onCreate = func(_ context.Context, n int, create func() string) (string, error) {
			if n == 2 {
				sky.with(func() { sky.resources["late"] = &resource{attempt: attempt} })
			}
			if len(sky.ids()) > 0 {
				return "", external.Rejected(errors.New("the name is taken"))
			}
			return create(), nil
		}
		op := start(ctx, finder)
		Eventually(sky.creates).Should(BeNumerically(">", 1))
		for range 3 {
			Step(ctx, op, poke())
		}
		Expect(givenUp(ctx)).To(BeEmpty())
		Expect(reports("LateResource")).NotTo(BeEmpty())
	})

	It("a resource that shows only after the lag is one too many only for a while", func(ctx SpecContext) {
		sky.onCreate = func(_ context.Context, n int, create func() string) (string, error) {
			id := create()
			sky.with(func() { sky.resources[id].hidden = n == 1 })
			return id, nil
		}
		op := start(ctx, finder)
		Do(ctx, Create(w))
		Eventually(condition(ctx, "Ready")).Should(HaveField("Reason", "Available"))
		sky.with(func() { sky.resources["r-1"].hidden = false })
		Step(ctx, op, poke())
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
	})

	It("an object with no annotations deletes its resource while another finalizer holds it", func(ctx SpecContext) {
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		Step(ctx, op, wipe())
		Step(ctx, op, wipe())
		Expect(op.Stop()).To(Succeed())
		Do(ctx, Edit(w, func() { w.Finalizers = []string{"example.com/other"} }), Delete(w))
		op = start(ctx, neither)
		Step(ctx, op, Edit(w, func() { w.Finalizers = nil }))
		Expect(sky.ids()).To(BeEmpty(), "reports: %v %v", reports("Orphaned"), reports("ResourceLeft"))
	})

	It("a misspelt policy is restored as orphan", func(ctx SpecContext) {
		w.Annotations = map[string]string{policyKey: "retain"}
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		Step(ctx, op, wipe())
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(HaveLen(1))
	})

	It("the policy orphan holds once the operator has read it", func(ctx SpecContext) {
		// The parent wipes between the operator's read of the cache and its read of the API server.
		parent := hooked{afterGet: func(obj client.Object) {
			if obj.GetAnnotations()[policyKey] != "" {
				defer GinkgoRecover()
				child := same()
				Do(ctx, Edit(child, func() { child.Annotations = nil }))
			}
		}}
		op := NewOperator(parent.install)
		Expect(builder.ControllerManagedBy(op.Manager).For(&widget{}).
			Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Create(w))
		Step(ctx, op, Annotate(w, policyKey, "orphan"))
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(Equal([]string{"r-1"}))
	})

	It("the policy orphan survives a replacement while Create waits", func(ctx SpecContext) {
		var possible atomic.Bool
		sky.onCreate = func(_ context.Context, _ int, create func() string) (string, error) {
			if !possible.Load() {
				return "", external.Rejected(pacing.Waiting("for the network"))
			}
			return create(), nil
		}
		w.Annotations = map[string]string{policyKey: "orphan"}
		op := start(ctx, neither)
		Do(ctx, Create(w))
		Eventually(condition(ctx, "Synced")).Should(HaveField("Reason", "Waiting"))
		Step(ctx, op)
		Expect(op.Stop()).To(Succeed())
		Do(ctx, replace())
		possible.Store(true)
		op = start(ctx, neither)
		Eventually(condition(ctx, "Ready")).Should(HaveField("Reason", "Available"))
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(HaveLen(1))
	})

	var attempt string
	DescribeTable("an adopted resource is not deleted", func(ctx SpecContext, wipes int, adopt func()) {
		sky.resources["theirs"] = &resource{}
		crash(ctx, false)
		attempt = w.Annotations[attemptKey]
		op := start(ctx, neither)
		for range wipes {
			Step(ctx, op, wipe())
		}
		Step(ctx, op, Edit(w, adopt))
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(Equal([]string{"theirs"}))
	},
		Entry("if a replacement removes the attempt and names it", 0, func() {
			w.Annotations, w.Finalizers = map[string]string{nameKey: "theirs"}, nil
		}),
		Entry("if a person adopts it on an object that works from its status", 2, func() {
			w.Annotations = map[string]string{nameKey: "theirs", markerKey: attempt}
		}),
	)

	It("an adoption ends the pause under a cache transform", func(ctx SpecContext) {
		sky.resources["theirs"] = &resource{}
		sky.onCreate = func(context.Context, int, func() string) (string, error) {
			return "", external.Rejected(reconcile.TerminalError(errors.New("the name is taken")))
		}
		op := NewOperator(func(opts *manager.Options) {
			opts.Cache.DefaultTransform = func(in any) (any, error) {
				in.(client.Object).SetAnnotations(nil)
				in.(client.Object).SetManagedFields(nil)
				return in, nil
			}
		})
		Expect(builder.ControllerManagedBy(op.Manager).For(&widget{}).
			Complete(Must(external.NewReconciler(op.Manager, &widget{}, sky)))).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Create(w))
		Step(ctx, op, Annotate(w, nameKey, "theirs"))
		Eventually(condition(ctx, "Ready"), 4*time.Second).Should(HaveField("Reason", "Available"))
	})

	Describe("a guard whose object was replaced twice", func() {
		var guard *external.Guard[*widget]
		JustBeforeEach(func(ctx SpecContext) {
			w.Annotations = map[string]string{policyKey: "orphan"}
			Do(ctx, Create(w))
			guard = newGuard(neither)
			Expect(guard.Create(ctx, w)).To(Equal("r-1"))
			for range 2 {
				Do(ctx, replace())
				Expect(guard.Create(ctx, w)).To(Equal("r-1"))
			}
		})

		It("can replace a resource that has vanished", func(ctx SpecContext) {
			clear(sky.resources)
			Expect(guard.Forget(ctx, w)).To(Succeed())
			Expect(guard.Create(ctx, w)).To(Equal("r-2"))
		})

		It("shows its caller the policy orphan", func() {
			Expect(w.Annotations).To(HaveKeyWithValue(policyKey, "orphan"))
		})
	})
})
