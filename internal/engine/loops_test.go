package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

type reconciler = func(context.Context, *stage, *testapi.Widget) (reconcile.Result, error)

// changing returns a reconciler that changes its Widget, writes it, and asks for this requeue.
func changing(requeue time.Duration, change func(*testapi.Widget)) reconciler {
	return func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
		change(w)
		if err := st.write(ctx, w); err != nil {
			return done, err
		}
		return reconcile.Result{RequeueAfter: requeue}, nil
	}
}

func stampExactly(w *testapi.Widget) { w.Status.Value = time.Now().Format(time.RFC3339Nano) }

func stampCondition(w *testapi.Widget) {
	w.Status.Conditions = []metav1.Condition{{Type: "Ready", LastTransitionTime: metav1.Now()}}
}

func count(w *testapi.Widget) { w.Status.ObservedGeneration++ }

func say(w *testapi.Widget, message string) {
	w.Status.Conditions = []metav1.Condition{{Type: "Ready", Message: message}}
}

func beatThroughManager(st *stage) {
	w := live(st, widget("a"))
	w.Status.Heartbeat++
	st.Expect(st.write(context.Background(), w)).To(Succeed())
}

// The manual's figures come from go test ./internal/engine -run TestReconcilesInEachHour -v.
func TestReconcilesInEachHour(t *testing.T) {
	countAndStamp := func(w *testapi.Widget) { count(w); stampCondition(w) }
	nextPhase := func(w *testapi.Widget) { w.Status.Heartbeat = min(w.Status.Heartbeat+1, 10) }
	for _, c := range []struct {
		name          string
		every         time.Duration
		act           func(*stage)
		reconcile     reconciler
		first, second int
		plainFirst    int // without Instrument, if that differs
	}{
		{"a heartbeat every second", second, (*stage).beat, nil, 105, 60, 0},
		{"a heartbeat every 15 s", 15 * second, (*stage).beat, nil, 75, 60, 0},
		// Without Instrument, this is a heartbeat like any other.
		{"a heartbeat through the manager's client", second, beatThroughManager, nil, 169, 60, 105},
		{"a poll that restamps a condition", 0, nil, changing(30*second, stampCondition), 240, 240, 0},
		{"a poll that restamps exactly", 0, nil, changing(30*second, stampExactly), 240, 240, 0},
		{"a counter", 0, nil, changing(0, count), 210, 60, 0},
		{"a counter and a timestamp", 0, nil, changing(0, countAndStamp), 210, 60, 0},
		{"a counter and a requeue", 0, nil, changing(30*second, count), 262, 120, 0},
		{"ten phases", 0, nil, changing(0, nextPhase), 11, 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			scene{reconcile: c.reconcile}.eachWay(t, func(st *stage) {
				hour := func() {
					for end := time.Now().Add(time.Hour); c.act != nil && time.Now().Before(end); c.act(st) {
						time.Sleep(c.every)
					}
					if c.act == nil {
						time.Sleep(time.Hour)
					}
				}
				first := st.during(func() {
					st.create("a")
					time.Sleep(2 * second)
					hour()
				})
				second, want := st.during(hour), c.first
				if st.scene.plain && c.plainFirst > 0 {
					want = c.plainFirst
				}
				st.t.Logf("%d reconciles in the first hour, and %d in the second", first, second)
				st.Expect(first).To(BeNumerically("~", want, want/5))
				st.Expect(second).To(BeNumerically("~", c.second, c.second/20))
			})
		})
	}
}

func TestProgressThatLooksLikeARestampFinishes(t *testing.T) {
	for name, c := range map[string]struct {
		step func(*testapi.Widget)
		done func(*testapi.Widget) bool
	}{
		"a time as a cursor": {
			func(w *testapi.Widget) {
				cursor, err := time.Parse(time.RFC3339, w.Status.Value)
				if err != nil {
					cursor = time.Now().Add(-50*time.Hour - time.Minute)
				}
				w.Status.Value = cursor.Add(time.Hour).Format(time.RFC3339)
			},
			func(w *testapi.Widget) bool {
				cursor, _ := time.Parse(time.RFC3339, w.Status.Value)
				return time.Since(cursor) < time.Hour
			},
		},
		"a count in a message": {
			func(w *testapi.Widget) {
				copied := 0
				for _, condition := range w.Status.Conditions {
					copied, _ = strconv.Atoi(condition.Message)
				}
				say(w, strconv.Itoa(copied+1))
			},
			func(w *testapi.Widget) bool {
				return len(w.Status.Conditions) > 0 && w.Status.Conditions[0].Message == "50"
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			scene{reconcile: changing(0, func(w *testapi.Widget) {
				if !c.done(w) {
					c.step(w)
				}
			})}.eachWay(t, func(st *stage) {
				st.create("a")
				st.Expect(st.within(2 * second)).To(Equal(51))
				st.Expect(c.done(live(st, widget("a")))).To(BeTrue())
			})
		})
	}
}

func TestALongJobThatAsksForRequeuesIsNotSlowed(t *testing.T) {
	scene{reconcile: func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
		if w.Status.ObservedGeneration == 1000 {
			return done, nil
		}
		return changing(10*time.Millisecond, count)(ctx, st, w)
	}}.eachWay(t, func(st *stage) {
		st.create("a")
		time.Sleep(31 * second)
		st.Expect(live(st, widget("a")).Status.ObservedGeneration).To(BeEquivalentTo(1000))
	})
}

func TestARestampingReconcilerComesToRest(t *testing.T) {
	complain := func(w *testapi.Widget) { say(w, "denied at "+time.Now().String()) }
	slowly := func(w *testapi.Widget) { time.Sleep(3 * minute); stampCondition(w) }
	for name, c := range map[string]struct {
		reconcile reconciler
		plain     int // reconciles in an hour without Instrument, which cannot be sure whose write it sees
	}{
		"with an exact time":        {changing(0, stampExactly), 60},
		"with slow reconciles":      {changing(0, slowly), 20},
		"with a message and a poll": {changing(5*time.Hour, complain), 60},
	} {
		t.Run(name, func(t *testing.T) {
			scene{reconcile: c.reconcile}.eachWay(t, func(st *stage) {
				st.create("a")
				if st.scene.plain {
					time.Sleep(time.Hour)
					st.Expect(st.within(time.Hour)).To(BeNumerically("~", c.plain, 1))
					return
				}
				// The first reconcile adds the field, and the next two restamp it.
				st.Expect(st.within(time.Hour)).To(Equal(3))
				edit(st, widget("a"), func(w *testapi.Widget) { w.Spec.Size++ })
				st.Expect(st.within(time.Hour)).To(Equal(2))
			})
		})
	}
}

func TestARestampBesideWorkIsALoop(t *testing.T) {
	scene{reconcile: func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
		pacing.NoteWork(ctx)
		return changing(0, stampExactly)(ctx, st, w)
	}}.eachWay(t, func(st *stage) {
		st.create("a")
		st.Expect(st.within(3 * second)).To(BeNumerically(">", 100))
		time.Sleep(time.Hour)
		st.Expect(st.within(time.Hour)).To(BeNumerically("~", 60, 1))
	})
}

func TestAnErrorInAMessageKeepsTheBackoff(t *testing.T) {
	scene{reconcile: func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
		say(w, fmt.Sprintf("denied (request %d)", st.runs.Load()))
		return done, errors.Join(st.write(ctx, w), errors.New("denied"))
	}}.eachWay(t, func(st *stage) {
		st.create("a")
		// Upstream's backoff doubles from 5 ms, so it allows 14 calls in the first minute.
		st.Expect(st.within(minute)).To(BeNumerically("~", 14, 1))
	})
}

func TestAWriteWithAnotherContext(t *testing.T) {
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "child"}}
	owned := child.DeepCopy()
	owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: testapi.GroupVersion.String(), Kind: "Widget", Name: "a"}}
	for name, c := range map[string]struct {
		write func(*stage, *testapi.Widget) error
		work  bool
	}{
		"is work on the request's object": {func(st *stage, w *testapi.Widget) error {
			w.Status.ObservedGeneration = w.Status.Heartbeat
			return st.write(context.TODO(), w)
		}, true},
		"is work on an object that it owns": {func(st *stage, w *testapi.Widget) error {
			cm := live(st, owned.DeepCopy())
			cm.Data = map[string]string{"beat": fmt.Sprint(w.Status.Heartbeat)}
			return st.write(context.TODO(), cm)
		}, true},
		"is no work on any other": {func(st *stage, w *testapi.Widget) error {
			cm := live(st, child.DeepCopy())
			cm.Data = map[string]string{"beat": fmt.Sprint(w.Status.Heartbeat)}
			return st.write(context.TODO(), cm)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			owning := func(b *builder.Builder) *builder.Builder {
				return b.Owns(child, builder.When(predicates.LifecycleOnly()))
			}
			scene{chain: owning, reconcile: func(_ context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
				return done, c.write(st, w)
			}}.play(t, func(st *stage) {
				repeat(second, 12*minute, st.beat)
				st.Expect(st.during(func() { repeat(second, 2*minute, st.beat) }) >= 120).To(Equal(c.work))
			})
		})
	}
}

// Each reconcile takes so long that a beat falls within it.
func TestAGoroutinesHeartbeatIsNoWorkOfASlowReconcile(t *testing.T) {
	scene{reconcile: func(ctx context.Context, _ *stage, _ *testapi.Widget) (reconcile.Result, error) {
		select {
		case <-time.After(1500 * time.Millisecond):
		case <-ctx.Done():
		}
		return done, nil
	}}.play(t, func(st *stage) {
		beat := func() { beatThroughManager(st) }
		repeat(second, time.Hour, beat)
		st.Expect(st.during(func() { repeat(second, time.Hour, beat) })).To(BeNumerically("~", 60, 2))
	})
}

func TestAStatedRuleSlowsNoLoop(t *testing.T) {
	scene{options: []builder.ForOption{builder.Loud()}, reconcile: changing(0, count)}.eachWay(t, func(st *stage) {
		st.create("a")
		st.Expect(st.within(10 * second)).To(BeNumerically("~", 10*second/(latency+lag), 2))
	})
}
