package explain_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

func TestExplain(t *testing.T) { RunSuite(t, "explain") }

// witness is a reconciler that keeps the causes of each run.
type witness struct {
	mu     sync.Mutex
	causes [][]explain.Cause
	then   func(ctx context.Context, n int) (reconcile.Result, error)
}

func (w *witness) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	w.mu.Lock()
	w.causes = append(w.causes, explain.Causes(ctx))
	n := len(w.causes) - 1
	w.mu.Unlock()
	if w.then == nil {
		return reconcile.Result{}, nil
	}
	return w.then(ctx, n)
}

func (w *witness) all() [][]explain.Cause {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.causes
}

func (w *witness) last() []explain.Cause { return w.all()[len(w.all())-1] }

// widgets begins a controller whose name, and so whose metrics, no other spec has.
func widgets(op *envtest.Operator, opts ...builder.ForOption) *builder.Builder {
	return builder.ControllerManagedBy(op.Manager).Named(Namespace).For(&testapi.Widget{}, opts...)
}

var _ = Describe("Causes", func() {
	var w *testapi.Widget
	var seen *witness
	BeforeEach(func() { w, seen = Widget("w", testapi.Spec{SecretName: "s"}), &witness{} })

	It("names the watch, the event, the object and the paths, as the log does", func(ctx SpecContext) {
		op, secret, cm := NewOperator(), Secret("s"), ConfigMap("read")
		trigger := Must(handlers.NewTrigger(op.Manager, w, func(*testapi.Widget) []string { return []string{"id"} }))
		seen.then = func(ctx context.Context, _ int) (reconcile.Result, error) {
			read := ConfigMap("read")
			return reconcile.Result{}, client.IgnoreNotFound(op.Manager.GetClient().Get(ctx, KeyOf(read), read))
		}
		b := widgets(op).WatchesReferenced(secret, handlers.ByPath("spec.secretName")).
			WatchesRawSource(trigger).WatchesReads()
		Expect(b.Complete(seen)).To(Succeed())
		Start(ctx, op)
		expect := func(act Act, watch string, event explain.Event, obj client.Object, paths ...string) {
			GinkgoHelper()
			want := explain.Cause{Watch: watch, Event: event, Paths: paths}
			if obj != nil {
				want.Kind, want.Object = Must(Env.Client.GroupVersionKindFor(obj)), KeyOf(obj)
			}
			Expect(Step(ctx, op, act)).To(RunTimes(1))
			Expect(seen.last()).To(Equal([]explain.Cause{want}))
		}
		const referenced = `WatchesReferenced Secret ByPath("spec.secretName")`
		Expect(b.Describe()).To(And(ContainSubstring(referenced+":"), ContainSubstring("*handlers.Trigger:")))
		expect(Create(w), "For Widget", explain.Create, w)
		expect(Edit(w, func() { w.Spec.Size, w.Labels = 1, map[string]string{"a.example/b": "c"} }),
			"For Widget", explain.Update, w, "metadata.labels[a.example/b]", "spec.size")
		expect(Create(secret), referenced, explain.Create, secret)
		expect(Rotate(secret), referenced, explain.Update, secret, "data[key]")
		expect(Create(cm), "WatchesReads ConfigMap", explain.Create, cm)
		expect(func(ctx context.Context) error {
			_, err := trigger.Notify(ctx, "id")
			return err
		}, "WatchesRawSource *handlers.Trigger", explain.Trigger, nil)
		expect(Delete(w), "For Widget", explain.Delete, w)
		Expect(Log.Lines("Update of Secret " + Namespace + "/s at data[key]")).
			To(ConsistOf(And(ContainSubstring(`"level":"debug"`), ContainSubstring("reconcileID"))))
		Expect(explain.Causes(ctx)).To(BeNil())
	})

	It("tells the clock's causes apart", func(ctx SpecContext) {
		const soon = 10 * time.Millisecond
		seen.then = func(ctx context.Context, n int) (reconcile.Result, error) {
			switch n {
			case 0:
				return reconcile.Result{}, errors.New("failed")
			case 1:
				return reconcile.Result{}, pacing.Waiting("not yet")
			case 2:
				return reconcile.Result{RequeueAfter: soon}, nil
			case 3:
				panic("once")
			case 4:
				return pacing.DriftAfter(ctx, soon), nil
			}
			return pacing.DriftAfter(ctx, time.Hour), nil
		}
		op := NewOperator()
		Expect(widgets(op).WithPacing(pacing.Policy{MinPollInterval: soon}).Complete(seen)).To(Succeed())
		Start(ctx, op)
		Do(ctx, Create(w))
		Eventually(seen.all).Should(HaveLen(6))
		Expect(seen.all()[1:]).To(Equal([][]explain.Cause{
			{{Event: explain.Retry}}, {{Event: explain.Waiting}}, {{Event: explain.Requeue}}, {{Event: explain.Retry}},
			{{Event: explain.Drift}},
		}))
		Step(ctx, op, Resize(w))
		Expect(seen.last()).To(ConsistOf(HaveField("Event", explain.Update)), "the poll was not due")
	})

	It("tells a resync from an update", func(ctx SpecContext) {
		op := NewOperator(func(opts *manager.Options) {
			opts.Cache.ByObject = map[client.Object]cache.ByObject{w: {SyncPeriod: ptr.To(1200 * time.Millisecond)}}
		})
		Expect(widgets(op).Complete(seen)).To(Succeed())
		Do(ctx, Create(w))
		Start(ctx, op)
		Eventually(seen.last).Should(ConsistOf(HaveField("Event", explain.Resync)))
	})

	It("caps causes and paths, and says so", func(ctx SpecContext) {
		op := NewOperator()
		Expect(widgets(op).Watches(&corev1.Secret{}, handlers.EnqueueKey(KeyOf(w))).
			WithPacing(pacing.Policy{Debounce: 500 * time.Millisecond}).Complete(seen)).To(Succeed())
		Do(ctx, Create(w))
		Start(ctx, op)
		Step(ctx, op, func(ctx context.Context) error {
			defer Proxy.HoldWatches()()
			Do(ctx, Edit(w, func() {
				w.Spec.Flags = map[string]string{}
				for i := range 11 {
					w.Spec.Flags[fmt.Sprint("flag", i)] = "on"
				}
			}))
			for range 20 {
				Do(ctx, Resize(w))
			}
			return nil
		})
		causes := seen.last()
		Expect(causes).To(HaveLen(10))
		Expect(causes[0]).To(And(HaveField("Paths", HaveLen(10)), HaveField("Truncated", true)))
		Expect(causes[1:4]).To(HaveEach(And(HaveField("Paths", []string{"spec.size"}), HaveField("Truncated", false))))
		Expect(causes[4:]).To(HaveEach(And(HaveField("Paths", BeEmpty()), HaveField("Truncated", true))))

		var creates []Act
		for i := range 11 {
			creates = append(creates, Create(Secret(fmt.Sprint("s", i))))
		}
		Step(ctx, op, func(ctx context.Context) error {
			defer Proxy.HoldWatches()()
			Do(ctx, creates...)
			return nil
		})
		Expect(seen.last()[8:]).To(HaveExactElements(HaveField("Truncated", false), HaveField("Truncated", true)))
	})
})
