package engine_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
	"github.com/quietwatch/quietwatch/reads"
)

const minute = time.Minute

var idle = writing(0, done, nil)

func adaptive(b *builder.Builder) *builder.Builder { return b.Adaptive(minute) }

func watching(kind client.Object, opts ...builder.WatchesOption) chain {
	return func(b *builder.Builder) *builder.Builder {
		return adaptive(b).Watches(kind, handlers.EnqueueKey(client.ObjectKeyFromObject(widget("a"))), opts...)
	}
}

// beating returns a Widget whose heartbeat has been repeating for long enough to wait a whole minute, and has just
// been reconciled.
func (b *bubble) beating() (w *testapi.Widget, beat func()) {
	w = widget("a")
	beat = func() { b.edit(w, func() { w.Status.Heartbeat++ }) }
	repeat(second, 12*minute, beat)
	for b.during("a", func() { time.Sleep(second) }) == 0 {
		beat()
	}
	return w, beat
}

func TestRepeatsSettleAtOneReconcileInEachMaxDelay(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "shop", Name: "busy"}
	own, leader, pod := widget("a"), &corev1.ConfigMap{ObjectMeta: meta}, testapi.Pod("busy")
	scaler := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: meta}
	claim := &resourcev1.ResourceClaim{ObjectMeta: meta}
	for name, c := range map[string]struct {
		object   client.Object
		interval time.Duration
		change   func()
	}{
		"a heartbeat in status": {own, second, func() { own.Status.Heartbeat++ }},
		"a leader's annotation": {leader, 2 * second, func() {
			metav1.SetMetaDataAnnotation(&leader.ObjectMeta, "example.com/leader", time.Now().String())
		}},
		"timestamps in conditions": {pod, second, func() { pod.Status.Conditions[1].LastProbeTime = metav1.Now() }},
		"timestamps in nested conditions": {claim, second, func() {
			claim.Status.Devices = []resourcev1.AllocatedDeviceStatus{{
				Conditions: []metav1.Condition{{Type: "Ready", LastTransitionTime: metav1.Now()}},
			}}
		}},
		"an autoscaler's metrics": {scaler, 15 * second, func() {
			load := resource.NewMilliQuantity(time.Now().Unix(), resource.DecimalSI)
			scaler.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{
				Resource: &autoscalingv2.ResourceMetricStatus{Current: autoscalingv2.MetricValueStatus{AverageValue: load}},
			}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			configure := watching(c.object)
			if c.object == own {
				configure = adaptive
			}
			inBubbleFor(t, nil, configure, idle, func(b *bubble) {
				churn := func(total time.Duration) int {
					return b.during("a", func() { repeat(c.interval, total, func() { b.edit(c.object, c.change) }) })
				}
				b.Expect(churn(time.Hour)).To(BeNumerically("~", 95, 20))
				b.Expect(churn(10 * minute)).To(Equal(10))
			})
		})
	}
}

func TestThousandsOfNodesShareOneRequestsInterval(t *testing.T) {
	nodes := make([]*corev1.Node, 5000)
	for i := range nodes {
		nodes[i] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}}
		nodes[i].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	inBubbleFor(t, nil, watching(nodes[0]), idle, func(b *bubble) {
		for _, node := range nodes {
			b.Send(watch.Added, node.DeepCopy())
		}
		next := 0
		beat := func() { // As a kubelet does, each Node writes once in five minutes.
			node := nodes[next%len(nodes)]
			next++
			b.edit(node, func() { node.Status.Conditions[0].LastHeartbeatTime = metav1.Now() })
		}
		repeat(60*time.Millisecond, 12*minute, beat)
		b.Expect(b.during("a", func() { repeat(60*time.Millisecond, 5*minute, beat) })).To(Equal(5))
		b.Expect(b.during("a", func() {
			b.edit(nodes[7], func() { nodes[7].Status.Conditions[0].Status = corev1.ConditionFalse })
		})).To(Equal(1))
	})
}

func TestWhatRunsAtOnceAmongRepeats(t *testing.T) {
	for name, change := range map[string]func(*testapi.Widget){
		"the first change of a path": func(w *testapi.Widget) { w.Spec.Size++ },
		"a new path beside a repeat": func(w *testapi.Widget) { w.Status.Heartbeat, w.Status.Phase = 0, "Up" },
		"an update with no path":     func(*testapi.Widget) {},
		"a lifecycle event":          func(w *testapi.Widget) { w.Status.Heartbeat, w.UID = 0, "another" },
	} {
		t.Run(name, func(t *testing.T) {
			inBubbleFor(t, nil, adaptive, idle, func(b *bubble) {
				w, beat := b.beating()
				b.Expect(b.during("a", beat)).To(BeZero())
				b.Expect(b.during("a", func() { b.edit(w, func() { change(w) }) })).To(Equal(1))
				b.Expect(b.during("a", func() { time.Sleep(time.Hour) })).To(BeZero(), "that run covered the repeat too")
			})
		})
	}
}

func TestWhatIsNeverPostponed(t *testing.T) {
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "busy"}}
	stamp := func() { cm.Data = map[string]string{"at": time.Now().String()} }
	tracked := func(b *builder.Builder) *builder.Builder { return adaptive(b).WatchesReads() }
	observing := func(b *builder.Builder) *builder.Builder { return watching(cm)(b).ObserveOnly() }
	var reader client.Reader
	reading := func(read func(context.Context) error) answer {
		return func(ctx context.Context, _ int, _ func()) (reconcile.Result, error) {
			return done, client.IgnoreNotFound(read(ctx))
		}
	}
	for name, c := range map[string]struct {
		chain  chain
		answer answer
		change func()
		runs   int
	}{
		"a watch with When": {watching(cm, builder.When(predicates.AnythingChanged())), idle, stamp, 300},
		"a Loud watch":      {watching(cm, builder.Loud()), idle, stamp, 300},
		"under ObserveOnly": {observing, idle, stamp, 300},
		"too many paths": {watching(cm), idle, func() {
			cm.Data = map[string]string{}
			for i := range 40 {
				cm.Data[fmt.Sprint(i)] = time.Now().String()
			}
		}, 300},
		"finalizers": {watching(cm), idle, func() { cm.Finalizers = []string{time.Now().String()} }, 300},
		"a reconciler that fails": {watching(cm), func(context.Context, int, func()) (reconcile.Result, error) {
			return done, reconcile.TerminalError(errors.New("failed"))
		}, stamp, 300},
		"a Select": {tracked, reading(func(ctx context.Context) error {
			_, err := reads.Select(ctx, reader, client.ObjectKeyFromObject(cm), &corev1.ConfigMap{},
				func(cm *corev1.ConfigMap) string { return cm.Data["at"] })
			return err
		}), stamp, 300},
		"but a tracked Get is": {tracked, reading(func(ctx context.Context) error {
			return reader.Get(ctx, client.ObjectKeyFromObject(cm), &corev1.ConfigMap{})
		}), stamp, 5},
	} {
		t.Run(name, func(t *testing.T) {
			inBubbleFor(t, nil, c.chain, c.answer, func(b *bubble) {
				reader = b.GetClient()
				b.create("a")
				churn := func() { b.edit(cm, c.change) }
				repeat(second, 11*minute, churn)
				b.Expect(b.during("a", func() { repeat(second, 5*minute, churn) })).To(Equal(c.runs))
			})
		})
	}
}

func TestAConditionThatFlipsAmongAnothersFlapsRunsAtOnce(t *testing.T) {
	inBubbleFor(t, nil, adaptive, idle, func(b *bubble) {
		w := widget("a")
		w.Status.Conditions = []metav1.Condition{{Type: "Busy", Status: "True"}, {Type: "Ready", Status: "True"}}
		flip := func(i int) func() {
			return func() {
				b.edit(w, func() {
					c := &w.Status.Conditions[i]
					c.Status = map[metav1.ConditionStatus]metav1.ConditionStatus{"True": "False", "False": "True"}[c.Status]
					c.LastTransitionTime = metav1.Now()
				})
			}
		}
		for range 3 {
			b.Expect(b.during("a", func() { repeat(second, 11*minute, flip(0)) })).To(BeNumerically("<", 70))
			b.Expect(b.during("a", flip(1))).To(Equal(1), "it changes too rarely to be remembered")
		}
	})
}

func TestARepeatThatMattersRunsWithinMaxDelayAndTheNextAtOnce(t *testing.T) {
	var matters atomic.Bool
	inBubbleFor(t, nil, adaptive, func(_ context.Context, _ int, write func()) (reconcile.Result, error) {
		if matters.Swap(false) {
			write()
		}
		return done, nil
	}, func(b *bubble) {
		_, beat := b.beating()
		matters.Store(true)
		b.Expect(b.during("a", beat)).To(BeZero())
		b.Expect(b.during("a", func() { time.Sleep(minute) })).To(Equal(1))
		time.Sleep(10 * second) // The event of its write is never delivered, so it must not be waited for.
		b.Expect(b.during("a", beat)).To(Equal(1))
	})
}

func TestARequeueOrARetryIsNeverPostponed(t *testing.T) {
	limited := func(b *builder.Builder) *builder.Builder {
		return adaptive(b).WithOptions(controller.Options{
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*second, 20*second),
		})
	}
	//nolint:staticcheck // Requeue is the only retry that is no work.
	for _, result := range []reconcile.Result{{RequeueAfter: 20 * second}, {Requeue: true}} {
		inBubbleFor(t, nil, limited, func(context.Context, int, func()) (reconcile.Result, error) { return result, nil },
			func(b *bubble) {
				_, beat := b.beating()
				b.Expect(b.during("a", func() { repeat(second, 2*minute, beat) })).To(Equal(6))
			})
	}
}

// statusWriter returns a reconciler that changes the cached Widget, and writes it if that changed anything. The event
// arrives while the reconcile is still running.
func statusWriter(b **bubble, change func(*testapi.Widget)) answer {
	return func(ctx context.Context, _ int, _ func()) (reconcile.Result, error) {
		c, w := (*b).GetClient(), widget("a")
		if err := c.Get(ctx, client.ObjectKeyFromObject(w), w); err != nil {
			return done, err
		}
		before := w.DeepCopy()
		if change(w); reflect.DeepEqual(before, w) {
			return done, nil
		}
		err := c.Update(ctx, w)
		(*b).Send(watch.Modified, w.DeepCopy())
		time.Sleep(time.Millisecond)
		return done, err
	}
}

// editCached is edit for a Widget that the reconciler writes too.
func (b *bubble) editCached(change func(*testapi.Widget)) {
	w := widget("a")
	b.Expect(b.GetClient().Get(context.Background(), client.ObjectKeyFromObject(w), w)).To(Succeed())
	b.edit(w, func() { change(w) })
}

func TestPhasesAreNeverDelayed(t *testing.T) {
	var self *bubble
	var phase atomic.Int64
	inBubbleFor(t, nil, adaptive, statusWriter(&self, func(w *testapi.Widget) {
		if w.Status.ObservedGeneration < 5*w.Spec.Size {
			w.Status.ObservedGeneration++
		}
		phase.Store(w.Status.ObservedGeneration)
	}), func(b *bubble) {
		self = b
		b.create("a")
		for size := range int64(20) {
			// Others keep touching the same path, to no effect, so that it has been idle when the next steps begin.
			repeat(second, minute, func() {
				b.editCached(func(w *testapi.Widget) { w.Status.ObservedGeneration = time.Now().Unix() })
			})
			b.editCached(func(w *testapi.Widget) { w.Spec.Size, w.Status.ObservedGeneration = size+1, 5*size })
			time.Sleep(10 * time.Millisecond)
			b.Expect(phase.Load()).To(Equal(5 * (size + 1)))
		}
	})
}

func TestAReconcilerThatRestampsItsConditionsStops(t *testing.T) {
	for name, slowRuns := range map[string]int{"at once": 0, "after slow runs": 4} {
		t.Run(name, func(t *testing.T) {
			var self *bubble
			var slow atomic.Int64
			inBubbleFor(t, nil, adaptive, statusWriter(&self, func(w *testapi.Widget) {
				if slow.Add(-1) >= 0 {
					time.Sleep(second)
				}
				w.Status.Conditions = []metav1.Condition{{Type: "Ready", LastTransitionTime: metav1.Now().Rfc3339Copy()}}
			}), func(b *bubble) {
				self = b
				b.create("a")
				beat := func() { b.editCached(func(w *testapi.Widget) { w.Status.Heartbeat++ }) }
				repeat(1001*time.Millisecond, 12*minute, beat)
				b.Expect(b.during("a", func() { repeat(1001*time.Millisecond, 10*minute, beat) })).
					To(BeNumerically("~", 20, 2), "one run for the heartbeats, and one for its own stamp")
				slow.Store(int64(slowRuns))
				time.Sleep(10 * minute)
				b.Expect(b.during("a", func() { time.Sleep(time.Hour) })).To(BeZero())
			})
		})
	}
}

func TestPacingComesOnTopOfPostponing(t *testing.T) {
	debounced := func(b *builder.Builder) *builder.Builder {
		return adaptive(b).WithPacing(pacing.Policy{Debounce: 2500 * time.Millisecond})
	}
	inBubbleFor(t, nil, debounced, idle, func(b *bubble) {
		w, beat := b.beating()
		beat()
		b.edit(w, func() { w.Spec.Size++ })
		b.Expect(b.during("a", func() { repeat(second, 2*second, beat) })).To(BeZero())
		b.Expect(b.during("a", func() { time.Sleep(second) })).To(Equal(1))
	})
}

func TestAPostponedRequestHoldsUnderOneKibibyte(t *testing.T) {
	const count = 500
	heap := func(options ...builder.ForOption) (bytes float64) {
		scene{options: options}.play(t, func(st *stage) {
			beat := func() {
				for i := range count {
					edit(st, widget(fmt.Sprint("w", i)), func(w *testapi.Widget) { w.Status.Heartbeat++ })
				}
			}
			before := testcache.Heap()
			repeat(90*second, 12*minute, beat)
			time.Sleep(second)
			runs := st.during(func() { repeat(second, 10*second, beat) })
			st.Expect(runs == 0).To(Equal(options == nil), "only the default postpones, and it has %d reconciles", runs)
			bytes = testcache.Heap() - before
		})
		return bytes
	}
	heap(builder.Loud()) // The first run fills the caches of the process.
	each := (heap() - heap(builder.Loud())) / count
	t.Logf("a postponed request takes %.0f bytes", each)
	NewWithT(t).Expect(each).To(BeNumerically("<", 1024))
}

// Each heartbeat makes the reconciler store a new token. That is work, so no heartbeat may be postponed.
func TestAPatchOfStringDataIsWork(t *testing.T) {
	for field, body := range map[string]string{
		"data":       `{"data":{"token":"%04d"}}`,
		"stringData": `{"stringData":{"token":"%04d"}}`,
	} {
		t.Run(field, func(t *testing.T) {
			stored := make(chan *corev1.Secret, 100)
			first := plainSecret("uid", "1")
			first.Data = map[string][]byte{"token": []byte("first")}
			script{
				unruled: true, chain: owningSecrets,
				objects: []client.Object{first},
				reconcile: func(ctx context.Context, c client.Client, _ string, n int) {
					// The scripted client returns the object as it is, so it holds what the server would store.
					secret := plainSecret("uid", "")
					secret.Data = map[string][]byte{"token": fmt.Appendf(nil, "%04d", n)}
					_ = c.Patch(ctx, secret, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, body, n)))
					stored <- secret
				},
			}.play(t, func(b *bubble, _ *poker) {
				for beat := range 100 {
					b.show(watch.Modified, beating(beat), beat+1)
					time.Sleep(second / 2)
					if b.count("a"); len(stored) > 0 {
						b.Send(watch.Modified, <-stored)
					}
					time.Sleep(second / 2)
				}
				b.Expect(b.count("a")).To(Equal(100))
			})
		})
	}
}

func TestWhatTheDefaultPostpones(t *testing.T) {
	pod := testapi.Pod("p")
	onPod := func(change func(*corev1.Pod)) func(*stage) { return func(st *stage) { edit(st, pod, change) } }
	onWidget := func(change func(*testapi.Widget)) func(*stage) {
		return func(st *stage) { edit(st, widget("a"), change) }
	}
	manager := func() []metav1.ManagedFieldsEntry { return []metav1.ManagedFieldsEntry{{Manager: time.Now().String()}} }
	probe := func(p *corev1.Pod) { p.Status.Conditions[0].LastProbeTime = metav1.Now() }
	pod.ResourceVersion = ""
	for name, c := range map[string]struct {
		change              func(*stage)
		byDefault, adaptive bool
	}{
		"the status of For": {(*stage).beat, true, true},
		"a status that moves the generation": {onWidget(func(w *testapi.Widget) { w.Status.Heartbeat++; w.Generation++ }),
			true, true},
		"a generation that the status does not explain": {
			onWidget(func(w *testapi.Widget) { w.Status.Heartbeat++; w.Generation += 2 }), false, false},
		"managedFields of For": {onWidget(func(w *testapi.Widget) { w.ManagedFields = manager() }), true, true},
		"a label of For": {onWidget(func(w *testapi.Widget) { w.Labels = map[string]string{"at": time.Now().String()} }),
			false, true},
		"the spec of For":          {onWidget(func(w *testapi.Widget) { w.Spec.Size++ }), false, false},
		"managedFields of another": {onPod(func(p *corev1.Pod) { p.ManagedFields = manager() }), true, true},
		"noise of another":         {onPod(probe), true, true},
		"the status of another":    {onPod(func(p *corev1.Pod) { p.Status.Message = time.Now().String() }), false, true},
		"the spec of another":      {onPod(func(p *corev1.Pod) { p.Spec.Hostname = time.Now().String() }), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			scene{chain: func(b *builder.Builder) *builder.Builder {
				return b.Watches(pod, handlers.EnqueueKey(client.ObjectKeyFromObject(widget("a"))))
			}}.eachWay(t, func(st *stage) {
				change, want := func() { c.change(st) }, 120
				if st.scene.adaptive && c.adaptive || c.byDefault {
					want = 2
				}
				repeat(second, 11*minute, change)
				time.Sleep(2 * lag)
				st.Expect(st.during(func() { repeat(second, 2*minute, change) })).To(BeNumerically("~", want, 1))
			})
		})
	}
}

func TestAWipedStatusRunsAtOnce(t *testing.T) {
	scene{}.eachWay(t, func(st *stage) {
		st.churn(st.beat)
		st.Expect(st.during(st.beat)).To(BeZero())
		wipe := func() { edit(st, widget("a"), func(w *testapi.Widget) { w.Status.Heartbeat = 0 }) }
		st.Expect(st.during(wipe)).To(Equal(1))
	})
}

func TestEightyPodsShareOneIntervalButNotTheirFirstChanges(t *testing.T) {
	scene{chain: watching(&corev1.Pod{})}.play(t, func(st *stage) {
		change := func(i int, f func(*corev1.PodStatus)) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("p", i)}}
			edit(st, pod, func(p *corev1.Pod) { f(&p.Status) })
		}
		next := 0
		beat := func() { // Each Pod writes once in 20 seconds, and the first one also flaps.
			next++
			change(next%80, func(s *corev1.PodStatus) {
				if s.Message = fmt.Sprint(next); next%80 == 0 {
					s.Reason = s.Message
				}
			})
		}
		repeat(247*time.Millisecond, 15*minute, beat)
		st.Expect(st.during(func() { repeat(247*time.Millisecond, time.Hour, beat) })).To(BeNumerically("~", 60, 1))
		st.Expect(st.during(func() { change(0, func(s *corev1.PodStatus) { s.Reason = "Failed" }) })).To(BeZero())
		st.Expect(st.during(func() { change(1, func(s *corev1.PodStatus) { s.Reason = "Failed" }) })).To(Equal(1))
	})
}

func TestAPathThatLeadsToWorkForOneObjectIsPostponedForNone(t *testing.T) {
	for _, healthyWorks := range []bool{true, false} {
		scene{reconcile: func(ctx context.Context, _ *stage, w *testapi.Widget) (reconcile.Result, error) {
			if w.Name == "healthy" && healthyWorks {
				pacing.NoteWork(ctx)
			}
			return done, nil
		}}.eachWay(t, func(st *stage) {
			repeat(30*second, 15*minute, func() {
				edit(st, widget("healthy"), func(w *testapi.Widget) { w.Status.Heartbeat++ })
				st.beat()
			})
			time.Sleep(2 * second)
			flaps := st.during(func() { repeat(2*second, 20*second, st.beat) })
			st.Expect(flaps == 10).To(Equal(healthyWorks), "%d reconciles", flaps)
		})
	}
}

func TestWorkEveryFiveMinutesDoesNotMakeAHeartbeatMatter(t *testing.T) {
	observe := func(w *testapi.Widget) { w.Status.ObservedGeneration = w.Spec.Size }
	for name, c := range map[string]struct {
		reconcile reconciler
		act       func(*stage)
	}{
		"for an edit": {changing(0, observe), func(st *stage) {
			edit(st, widget("a"), func(w *testapi.Widget) { w.Spec.Size++ })
		}},
		"in a poll": {func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
			now := time.Now()
			w.Status.ObservedGeneration = now.Unix() / 300
			return reconcile.Result{RequeueAfter: now.Truncate(5 * minute).Add(5 * minute).Sub(now)}, st.write(ctx, w)
		}, func(*stage) {}},
	} {
		t.Run(name, func(t *testing.T) {
			scene{reconcile: c.reconcile}.play(t, func(st *stage) {
				hour := func() {
					for range 12 {
						repeat(993*time.Millisecond, 5*minute, st.beat)
						time.Sleep(second / 4)
						c.act(st)
					}
				}
				hour()
				// Each work adds a reconcile for its event and one for the next heartbeat, and replaces a postponed one.
				st.Expect(st.during(hour)).To(BeNumerically("~", 60+12*2, 6))
			})
		})
	}
}

func TestTheHistogramHasHowLongRequestsWereParked(t *testing.T) {
	scene{chain: func(b *builder.Builder) *builder.Builder { return b.Named("delayed") }}.play(t, func(st *stage) {
		read := func() (count uint64, sum float64) {
			families, err := ctrlmetrics.Registry.Gather()
			st.Expect(err).NotTo(HaveOccurred())
			for _, family := range families {
				for _, m := range family.GetMetric() {
					if labels := m.GetLabel(); family.GetName() == "quietwatch_delay_seconds" &&
						labels[0].GetValue() == "delayed" && labels[1].GetValue() == "repeat" {
						return m.GetHistogram().GetSampleCount(), m.GetHistogram().GetSampleSum()
					}
				}
			}
			return 0, 0
		}
		st.churn(st.beat)
		count, sum := read()
		st.Expect(st.during(func() { repeat(10*second, 30*second, st.beat) }) + st.within(minute)).To(Equal(1))
		newCount, newSum := read()
		st.Expect(newCount - count).To(BeEquivalentTo(1))
		st.Expect(newSum - sum).To(BeNumerically("~", 50, 1))
	})
}

func TestWorkInTheHeartbeatsOwnWriteDoesNotMakeItMatter(t *testing.T) {
	for name, together := range map[string]bool{"control, in a write of its own": false, "with the heartbeat": true} {
		t.Run(name, func(t *testing.T) {
			mirror := changing(0, func(w *testapi.Widget) { w.Status.Value = w.Status.Phase })
			scene{reconcile: mirror}.play(t, func(st *stage) {
				hour := func() {
					for i := range 12 {
						repeat(5*second, 5*minute-5*second, st.beat)
						time.Sleep(5 * second)
						edit(st, widget("a"), func(w *testapi.Widget) {
							if w.Status.Phase = fmt.Sprint("p", i); together {
								w.Status.Heartbeat++
							}
						})
					}
				}
				for range 2 {
					hour()
				}
				st.Expect(st.during(hour)).To(BeNumerically("<", 130))
			})
		})
	}
}
