package builder_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("set-up refuses", func() {
	secret, widget := &corev1.Secret{}, &testapi.Widget{}
	byName, anyKey := handlers.ByPath("spec.secretName"), handlers.EnqueueKey(client.ObjectKey{Name: "w"})
	saying := func(text string) OmegaMatcher { return MatchError(ContainSubstring(text)) }

	It("Through outside WatchesReferenced", func() {
		mgr, ref := NewOperator().Manager, byName.Through(&testapi.Gadget{}, byName)
		refusal := saying("use the builder's WatchesReferenced")
		Expect(handlers.EnqueueForReferencing(mgr, widget, ref)).Error().To(refusal)
		Expect(handlers.EnqueueReferenced(mgr, secret, ref)).Error().To(refusal)
		Expect(handlers.NewIndex(mgr, widget, byName.Or(ref))).Error().To(refusal)
	})

	It("Through with a mistake in any part", func() {
		op, wrong := NewOperator(), handlers.ByPath("spec.sise")
		for cause, ref := range map[string]handlers.Reference{
			`did you mean "size"?`:   wrong.Through(widget, byName),
			`has no field "sise"`:    byName.Through(widget, wrong),
			"the object is nil":      byName.Through(nil, byName),
			"the Reference is empty": byName.Through(widget, handlers.Reference{}),
		} {
			Expect(widgets(op).WatchesReferenced(secret, ref).Complete(Idle)).To(saying(cause))
		}
	})

	It("ByMatch for another target type", func() {
		op, ref := NewOperator(), handlers.ByMatch(func(*testapi.Widget, *corev1.Pod) bool { return true })
		refusal, h := saying("takes *v1.Pod"), Must(handlers.EnqueueForReferencing(op.Manager, widget, ref))
		Expect(widgets(op).WatchesReferenced(secret, ref).Complete(Idle)).To(refusal)
		Expect(widgets(op).Watches(secret, h).Complete(Idle)).To(refusal)
		Expect(builder.Source(op.Manager, secret, h)).Error().To(refusal)
		Expect(handlers.EnqueueReferenced(op.Manager, secret, ref)).Error().To(refusal)
	})

	It("EnqueueReferenced with a path that the watched type lacks", func() {
		op := NewOperator()
		h := Must(handlers.EnqueueReferenced(op.Manager, widget, byName))
		Expect(widgets(op).Watches(secret, h).Complete(Idle)).To(saying(`has no field "spec"`))
	})

	It("IgnoreOwnWrites without Instrument", func() {
		op := NewPlainOperator()
		Expect(widgets(op).Owns(secret, builder.IgnoreOwnWrites()).Complete(Idle)).To(saying("builder.Instrument"))
		Expect(builder.Source(op.Manager, secret, anyKey, builder.IgnoreOwnWrites())).Error().
			To(saying("builder.Instrument"))
	})

	It("a Source that ignores own writes in an upstream-built controller, or that is used twice", func(ctx SpecContext) {
		op := NewOperator()
		upstream := Must(ctrl.NewControllerManagedBy(op.Manager).For(widget).Build(Idle))
		Start(ctx, op)
		Expect(upstream.Watch(Must(builder.Source(op.Manager, secret, anyKey, builder.IgnoreOwnWrites())))).
			To(saying("needs a controller from this builder"))
		src := Must(builder.Source(op.Manager, secret, anyKey))
		Expect(upstream.Watch(src)).To(Succeed())
		Expect(upstream.Watch(src)).To(saying("started twice"))
	})

	It("a Source with no cluster or no handler", func() {
		Expect(builder.Source(nil, secret, anyKey)).Error().To(saying("nil"))
		Expect(builder.Source(NewOperator().Manager, secret, nil)).Error().To(saying("the handler is nil"))
	})
})
