package builder_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

// Each guard is shown with Instrument and without, where the hazard strikes.
var _ = Describe("the guards", func() {
	var w *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		w = Widget("w", testapi.Spec{})
		Do(ctx, Create(w))
	})
	newOperator := func(instrumented bool, configure ...func(*manager.Options)) *envtest.Operator {
		if instrumented {
			return NewOperator(configure...)
		}
		return NewPlainOperator(configure...)
	}

	DescribeTable("a status flipped there and back, with watch events delayed",
		func(ctx SpecContext, instrumented, loseReply bool, final string) {
			op := newOperator(instrumented)
			var health atomic.Value
			health.Store("ready")
			pokes, ran := make(chan event.GenericEvent), make(chan struct{}, 100)
			run(ctx, op, widgets(op, noStatus).WatchesRawSource(source.Channel(pokes, &handler.EnqueueRequestForObject{})),
				onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
					defer func() { ran <- struct{}{} }()
					before := w.DeepCopy()
					if w.Status.Phase = health.Load().(string); w.Status.Phase != before.Status.Phase {
						_ = c.Status().Patch(ctx, w, client.MergeFrom(before)) // The next poke is the retry.
					}
					return nil
				}))
			<-ran
			if loseReply {
				var once sync.Once
				Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
					if strings.HasSuffix(r.URL.Path, "/status") {
						once.Do(func() {
							rw.WriteHeader(http.StatusGatewayTimeout)
							rw = httptest.NewRecorder()
						})
					}
					next.ServeHTTP(rw, r)
				})
			}
			Proxy.DelayWatches(200 * time.Millisecond)
			Step(ctx, op, func(context.Context) error {
				defer Proxy.HoldWatches()() // A slow machine must not outlast the delay.
				for _, state := range []string{"down", "ready"} {
					health.Store(state)
					pokes <- event.GenericEvent{Object: w}
					if waits := state == "ready" && instrumented && !loseReply; !waits {
						<-ran
					}
				}
				return nil
			})
			Expect(Live(ctx, w).Status.Phase).To(Equal(final))
			// A write that got no answer may still land, so any change of its object may be that write.
			Expect(Step(ctx, op, Beat(w))).To(RunTimes(map[bool]int{true: 1}[loseReply]))
		},
		Entry("ends right", true, false, "ready"),
		Entry("ends right though the write's reply was lost", true, true, "ready"),
		Entry("ends wrong without Instrument", false, false, "down"),
	)

	It("does not take a write that changed nothing for an echo still to come", func(ctx SpecContext) {
		op, secret := NewOperator(), Secret("s")
		run(ctx, op, widgets(op, noStatus).Watches(secret, handlers.EnqueueKey(KeyOf(w))),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				w.ResourceVersion = ""
				return c.Status().Patch(ctx, w, client.MergeFrom(w))
			}))
		Expect(Step(ctx, op, Create(secret))).To(RunTimes(1))
		Expect(Step(ctx, op, Beat(w))).To(envtest.BeQuiet())
	})

	DescribeTable("a reconciler that steps through phases by its own status",
		func(ctx SpecContext, final string, opts ...builder.ForOption) {
			op, next := NewOperator(), map[string]string{"": "One", "One": "Two", "Two": "Done", "Done": "Done"}
			run(ctx, op, widgets(op, opts...), onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				w.Status.Phase = next[w.Status.Phase]
				return c.Status().Update(ctx, w)
			}))
			Expect(Live(ctx, w).Status.Phase).To(Equal(final))
		},
		Entry("finishes under AnythingChanged", "Done", builder.When(predicates.AnythingChanged())),
		Entry("finishes by default", "Done"),
		Entry("stops under DesiredStateChanged", "One", noStatus),
	)

	DescribeTable("a Secret rotated behind a transform that strips its data",
		func(ctx SpecContext, instrumented bool, runs int, opts ...builder.WatchesOption) {
			strip := func(in any) (any, error) {
				in.(*corev1.Secret).Data = nil
				return in, nil
			}
			op, secret := newOperator(instrumented, func(opts *manager.Options) {
				opts.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Secret{}: {Transform: strip}}
			}), Secret("s")
			Do(ctx, Create(secret))
			run(ctx, op, widgets(op, noStatus).Watches(secret, handlers.EnqueueKey(KeyOf(w)), opts...), Idle)
			Expect(Step(ctx, op, Rotate(secret))).To(RunTimes(runs))
			Expect(Step(ctx, op, Edit(w, func() { w.ManagedFields[0].Manager = "a" }))).To(envtest.BeQuiet())
			Expect(Log.Lines("builder.Instrument")).To(HaveLen(map[bool]int{false: 1}[instrumented]))
		},
		Entry("wakes", true, 1, noNoise),
		Entry("wakes under a narrower rule", true, 1, builder.When(predicates.PathChanged("data"))),
		Entry("sleeps outside the scope", true, 0, builder.Where(predicates.Named("other"))),
		Entry("is missed without Instrument", false, 0, noNoise),
		Entry("wakes without Instrument by default", false, 1),
		Entry("wakes without Instrument if Loud", false, 1, builder.Loud()),
	)
})
