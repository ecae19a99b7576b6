package builder_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("Adaptive", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	var page http.Handler
	BeforeEach(func(ctx SpecContext) {
		op, w = NewOperator(), Widget("w", testapi.Spec{})
		page = Must(explain.Handler(op.Manager))
		Do(ctx, Create(w))
	})
	report := func() journal.Report {
		reply := httptest.NewRecorder()
		page.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/?format=json", nil))
		var all struct{ Controllers []journal.Report }
		Expect(json.Unmarshal(reply.Body.Bytes(), &all)).To(Succeed())
		return all.Controllers[0]
	}
	postponed := func() (events uint64) {
		for _, watch := range report().Watches {
			events += watch.Postponed
		}
		return events
	}
	// churn repeats the act outside any step, until that many more of its events have been postponed.
	churn := func(ctx context.Context, events uint64, act Act) {
		GinkgoHelper()
		Eventually(func() uint64 {
			Do(ctx, act)
			return postponed()
		}).Should(BeNumerically(">=", postponed()+events))
	}

	It("drops nothing, not even noise, and so lets a reconciler step through phases", func(ctx SpecContext) {
		run(ctx, op, widgets(op).Adaptive(time.Hour),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				w.Status.ObservedGeneration = min(w.Status.ObservedGeneration+1, 5*w.Generation)
				return c.Status().Update(ctx, w)
			}))
		for range 5 {
			Do(ctx, Resize(w))
			Eventually(func() int64 { return Live(ctx, w).Status.ObservedGeneration }).Should(Equal(5 * w.Generation))
		}
		Expect(Step(ctx, op, Edit(w, func() { w.ManagedFields[0].Manager = "another" }))).To(RunTimes(1))
		Expect(report().Watches).To(ConsistOf(And(
			HaveField("Rule", "every event, postponing repeats in the status and the metadata"),
			HaveField("Dropped", BeZero()))))
		Expect(Log.Lines("Warning")).To(BeEmpty())
	})

	type scene struct {
		objects []client.Object
		act     Act
	}
	stamp := func() string { return fmt.Sprint(time.Now().UnixNano()) }
	DescribeTable("postpones, with nothing declared", func(ctx SpecContext, path string, build func() scene) {
		s, b := build(), widgets(op).Adaptive(time.Hour)
		for _, obj := range s.objects {
			Do(ctx, Create(obj))
		}
		if len(s.objects) > 0 {
			b.Watches(s.objects[0], handlers.EnqueueKey(KeyOf(w)))
		}
		run(ctx, op, b, Idle)
		churn(ctx, 20, s.act)
		Expect(report().Repeats).To(ContainElement(HaveField("Path", path)))
		Expect(Step(ctx, op, s.act)).To(RunTimes(1), "a step releases what is postponed")
	},
		Entry("a heartbeat in status", "status.heartbeat", func() scene { return scene{act: Beat(w)} }),
		Entry("a leader's annotation", "metadata.annotations[leader]", func() scene {
			lock := ConfigMap("lock")
			return scene{[]client.Object{lock}, Edit(lock, func() { lock.Annotations = map[string]string{"leader": stamp()} })}
		}),
		Entry("timestamps in nested conditions", "status.parents[*].conditions[*].lastTransitionTime", func() scene {
			kind, crd := LateKind()
			Do(context.Background(), Install(crd))
			route := Unstructured(kind, "route")
			return scene{[]client.Object{route}, Edit(route, func() {
				conditions := []any{map[string]any{"type": "Accepted", "lastTransitionTime": stamp()}}
				route.Object["status"] = map[string]any{"parents": []any{map[string]any{"conditions": conditions}}}
			})}
		}),
		Entry("an autoscaler's metrics", "status.currentMetrics[*].resource.current.averageValue", func() scene {
			scaler := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: Meta("a")}
			scaler.Spec.MaxReplicas = 1
			scaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "A", Name: "a"}
			return scene{[]client.Object{scaler}, EditStatus(scaler, func() {
				load := autoscalingv2.MetricValueStatus{AverageValue: ptr.To(resource.MustParse(stamp()))}
				scaler.Status.CurrentMetrics = []autoscalingv2.MetricStatus{
					{Type: "Resource", Resource: &autoscalingv2.ResourceMetricStatus{Name: "cpu", Current: load}},
				}
			})}
		}),
		Entry("the heartbeats of many Nodes", "status.conditions[*].lastHeartbeatTime", func() (s scene) {
			for i := range 30 {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(Namespace, i)}}
				node.Status.Conditions = []corev1.NodeCondition{{Type: "Ready"}}
				s.objects = append(s.objects, node)
			}
			var beats int64
			s.act = func(ctx context.Context) error {
				beats++
				node := s.objects[beats%30].(*corev1.Node)
				return EditStatus(node, func() {
					node.Status.Conditions = []corev1.NodeCondition{{Type: "Ready", LastHeartbeatTime: metav1.Unix(beats, 0)}}
				})(ctx)
			}
			return s
		}),
	)

	It("runs a condition that flips among another's flaps, and a first change, without postponing", func(ctx SpecContext) {
		run(ctx, op, widgets(op).Adaptive(time.Hour), Idle)
		flip := func(name string) Act {
			return EditStatus(w, func() {
				status := map[bool]metav1.ConditionStatus{true: "False", false: "True"}
				meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{
					Type: name, Reason: "Test", Status: status[meta.IsStatusConditionTrue(w.Status.Conditions, name)],
				})
			})
		}
		Step(ctx, op, flip("Ready"), flip("Busy"))
		churn(ctx, 20, flip("Busy"))
		Step(ctx, op)
		before := postponed()
		Expect(Step(ctx, op, flip("Ready"))).To(RunTimes(1))
		Expect(Step(ctx, op, Resize(w))).To(RunTimes(1))
		Expect(postponed()).To(Equal(before))
	})

	It("reconciles a repeat that turns out to matter, and does not postpone the next", func(ctx SpecContext) {
		var matters atomic.Bool
		output := ConfigMap("output")
		run(ctx, op, widgets(op).Adaptive(200*time.Millisecond),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				if !matters.Load() {
					return nil
				}
				applied := corev1ac.ConfigMap("output", Namespace).WithData(map[string]string{"v": fmt.Sprint(w.Status.Heartbeat)})
				return c.Apply(ctx, applied, client.FieldOwner("test"))
			}))
		churn(ctx, 20, Beat(w))
		Step(ctx, op)
		matters.Store(true)
		Do(ctx, Beat(w))
		Eventually(func() error { return Env.Client.Get(ctx, KeyOf(output), output) }).Should(Succeed())
		Step(ctx, op)
		before := postponed()
		Step(ctx, op, Beat(w))
		Expect(postponed()).To(Equal(before))
		Expect(report().Repeats).To(BeEmpty(), "the page must not suggest ignoring it")
	})

	It("takes no-op writes, recorded Events and requeues for no work, and keeps the requeues", func(ctx SpecContext) {
		run(ctx, op, widgets(op).Adaptive(time.Hour),
			reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				c, note := op.Manager.GetClient(), &corev1.Event{InvolvedObject: corev1.ObjectReference{Namespace: Namespace}}
				note.Namespace, note.GenerateName = Namespace, "note-"
				return reconcile.Result{RequeueAfter: 300 * time.Millisecond}, errors.Join(c.Create(ctx, note),
					c.Apply(ctx, corev1ac.ConfigMap("unwatched", Namespace), client.FieldOwner("test")),
					client.IgnoreNotFound(c.Delete(ctx, Secret("absent"))))
			}))
		churn(ctx, 20, Beat(w))
		Eventually(func() []journal.CauseReport { return report().Latest[0].Causes }).
			Should(ConsistOf(HaveField("Event", journal.Requeue)))
	})

	It("lets a reconciler that restamps its conditions stop", func(ctx SpecContext) {
		run(ctx, op, widgets(op).Adaptive(time.Hour),
			onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				before := w.DeepCopy()
				now := metav1.Now()
				w.Status.Conditions = []metav1.Condition{{Type: "Up", Status: "True", Reason: "Up", LastTransitionTime: now}}
				return c.Status().Patch(ctx, w, client.MergeFrom(before))
			}))
		first := Live(ctx, w).Status.Conditions[0].LastTransitionTime
		for Live(ctx, w).Status.Conditions[0].LastTransitionTime.Sub(first.Time) < 2*time.Second {
			churn(ctx, 10, Beat(w))
		}
		Step(ctx, op, Beat(w))
		Expect(Step(ctx, op)).To(envtest.BeQuiet())
		Expect(report().Repeats).To(ContainElement(HaveField("Path", "status.heartbeat")))
	})

	DescribeTable("is refused", func(mistake string, chain func(*builder.Builder) *builder.Builder) {
		Expect(chain(widgets(NewPlainOperator())).Complete(Idle)).To(MatchError(ContainSubstring(mistake)))
	},
		Entry("with no delay", "below a millisecond", func(b *builder.Builder) *builder.Builder { return b.Adaptive(0) }),
		Entry("twice", "called twice", func(b *builder.Builder) *builder.Builder {
			return b.Adaptive(time.Minute).Adaptive(time.Hour)
		}),
		Entry("without Instrument", "Adaptive needs", func(b *builder.Builder) *builder.Builder {
			return b.Adaptive(time.Minute)
		}),
		Entry("as SkipNoOpWrites is", "SkipNoOpWrites needs to see", (*builder.Builder).SkipNoOpWrites),
		Entry("as Retiring is on For", "For watch cannot be Retiring", func(*builder.Builder) *builder.Builder {
			return builder.ControllerManagedBy(NewOperator().Manager).For(&corev1.Secret{}, builder.Retiring()).ObserveOnly()
		}),
		Entry("as Retiring is without ObserveOnly", "Retiring needs ObserveOnly", func(b *builder.Builder) *builder.Builder {
			return b.Owns(&corev1.Secret{}, builder.Retiring())
		}),
	)
})
