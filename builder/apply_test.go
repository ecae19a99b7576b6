package builder_test

import (
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

// widgetConfiguration has the shape that applyconfiguration-gen gives.
type widgetConfiguration struct {
	metav1ac.TypeMetaApplyConfiguration    `json:",inline"`
	*metav1ac.ObjectMetaApplyConfiguration `json:"metadata,omitempty"`

	Status map[string]any `json:"status,omitempty"`
}

func (*widgetConfiguration) IsApplyConfiguration() {}

// The client of controller-runtime v0.23 does not decode the reply into a typed apply configuration.
var _ = DescribeTableSubtree("a status apply", func(withPhase func(string) runtime.ApplyConfiguration) {
	var w *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		w = Widget("w", testapi.Spec{})
		Do(ctx, Create(w))
	})
	apply := func(ctx context.Context, c client.Client, phase string) error {
		return c.Status().Apply(ctx, withPhase(phase), client.FieldOwner("quiet"), client.ForceOwnership)
	}

	It("ends right when flipped there and back, with watch events delayed", func(ctx SpecContext) {
		op := NewOperator()
		var health atomic.Value
		health.Store("ready")
		pokes, ran := make(chan event.GenericEvent), make(chan struct{}, 100)
		run(ctx, op, widgets(op, noStatus).WatchesRawSource(source.Channel(pokes, &handler.EnqueueRequestForObject{})),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				defer func() { ran <- struct{}{} }()
				if phase := health.Load().(string); phase != w.Status.Phase {
					return apply(ctx, c, phase)
				}
				return nil
			}))
		<-ran
		Proxy.DelayWatches(200 * time.Millisecond)
		Step(ctx, op, func(context.Context) error {
			defer Proxy.HoldWatches()() // A slow machine must not outlast the delay.
			for _, state := range []string{"down", "ready"} {
				health.Store(state)
				if pokes <- (event.GenericEvent{Object: w}); state == "down" { // The next reconcile waits for the watch.
					<-ran
				}
			}
			return nil
		})
		Expect(Live(ctx, w).Status.Phase).To(Equal("ready"))
	})

	It("costs one reconcile under IgnoreOwnWrites", func(ctx SpecContext) {
		op := NewOperator()
		run(ctx, op, widgets(op, builder.When(predicates.AnythingChanged()), builder.IgnoreOwnWrites()),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				return apply(ctx, c, "phase"+w.Spec.Value)
			}))
		Expect(Step(ctx, op, Edit(w, func() { w.Spec.Value = "2" })).Reconciles).To(HaveLen(1))
	})

	It("leaves the caller's configuration as upstream's client does", func(ctx SpecContext) {
		op, ours, upstreams := NewOperator(), withPhase("ready"), withPhase("ready")
		run(ctx, op, widgets(op), onWidget(op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			return c.Status().Apply(ctx, ours, client.FieldOwner("quiet"))
		}))
		Expect(Env.Client.Status().Apply(ctx, upstreams, client.FieldOwner("quiet"))).To(Succeed())
		Expect(ours).To(Equal(upstreams))
	})
},
	Entry("that is typed", func(phase string) runtime.ApplyConfiguration {
		ac := &widgetConfiguration{
			ObjectMetaApplyConfiguration: metav1ac.ObjectMeta().WithNamespace(Namespace).WithName("w"),
			Status:                       map[string]any{"phase": phase},
		}
		ac.WithAPIVersion(testapi.GroupVersion.String()).WithKind("Widget")
		return ac
	}),
	Entry("that is unstructured", func(phase string) runtime.ApplyConfiguration {
		u := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"phase": phase}}}
		u.SetGroupVersionKind(testapi.GroupVersion.WithKind("Widget"))
		u.SetNamespace(Namespace)
		u.SetName("w")
		return client.ApplyConfigurationFromUnstructured(u)
	}),
)
