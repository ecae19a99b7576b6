package engine_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

func active(obj client.Object) bool { return obj.GetLabels()["paused"] == "" }

// whileActive drops the update that ends a pause too, so that only the library can bring back what it has held.
var whileActive = []builder.ForOption{builder.WithPredicates(predicate.NewPredicateFuncs(active), predicate.Funcs{
	UpdateFunc: func(e event.UpdateEvent) bool { return active(e.ObjectOld) },
})}

func (st *stage) pause(value string) int {
	return st.during(func() {
		edit(st, widget("a"), func(w *testapi.Widget) { w.Labels = map[string]string{"paused": value} })
	})
}

var input = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "input"}}

func (st *stage) touchInput() {
	edit(st, input, func(cm *corev1.ConfigMap) { cm.Data = map[string]string{"at": time.Now().String()} })
}

func TestAPostponedEventWaitsWhileItsObjectIsExcluded(t *testing.T) {
	scene{options: whileActive, chain: adaptive}.play(t, func(st *stage) {
		st.churn(st.beat)
		st.Expect(st.during(st.beat)).To(BeZero())
		st.Expect(st.pause("yes") + st.within(time.Hour)).To(BeZero())
		st.Expect(st.pause("")).To(Equal(1))
		st.Expect(st.pause("yes")+st.pause("")+st.within(time.Hour)).To(BeZero(), "nothing was held this time")
	})
}

func TestTheDeleteOfAnExcludedObjectEndsWhatWasHeld(t *testing.T) {
	for _, after := range []time.Duration{second, time.Hour} {
		scene{options: whileActive, chain: adaptive}.play(t, func(st *stage) {
			st.churn(st.beat)
			st.beat()
			st.Expect(st.pause("yes") + st.within(after)).To(BeZero())
			st.send(watch.Deleted, live(st, widget("a")))
			st.Expect(st.within(time.Hour)).To(BeZero())
		})
	}
}

func TestAnObjectThatLeavesAWhereWakesOnce(t *testing.T) {
	scope := predicates.Satisfying(active)
	for name, option := range map[string]builder.ForOption{
		"Where": builder.Where(scope), "Scope.When": builder.When(scope.When(predicates.AnythingChanged())),
	} {
		for mode, chain := range map[string]chain{
			"polled":   func(b *builder.Builder) *builder.Builder { return b.WithPacing(pacing.Policy{DriftInterval: minute}) },
			"observed": (*builder.Builder).ObserveOnly,
		} {
			t.Run(name+", "+mode, func(t *testing.T) {
				scene{options: []builder.ForOption{option}, chain: chain}.play(t, func(st *stage) {
					st.churn(st.beat)
					st.Expect(st.pause("yes")).To(Equal(1))
					st.Expect(st.during(st.beat) + st.within(time.Hour)).To(BeZero())
					st.Expect(st.pause("")).To(Equal(1))
				})
			})
		}
	}
}

func TestWhatWakesAnExcludedObject(t *testing.T) {
	for name, c := range map[string]struct {
		chain chain
		wakes int
	}{
		"not a tracked read": {func(b *builder.Builder) *builder.Builder { return b.WatchesReads() }, 0},
		"not a reference": {func(b *builder.Builder) *builder.Builder {
			return b.WatchesReferenced(input, handlers.ByPath("spec.value"))
		}, 0},
		"a handler of the user's, as upstream": {func(b *builder.Builder) *builder.Builder {
			return b.Watches(input, handlers.EnqueueKey(client.ObjectKeyFromObject(widget("a"))))
		}, 1},
	} {
		for way, options := range map[string][]builder.ForOption{
			"a predicate": whileActive, "Where": {builder.Where(predicates.Satisfying(active))},
		} {
			t.Run(name+", under "+way, func(t *testing.T) {
				scene{options: options, chain: c.chain,
					reconcile: func(ctx context.Context, st *stage, _ *testapi.Widget) (reconcile.Result, error) {
						err := st.manager.GetClient().Get(ctx, client.ObjectKeyFromObject(input), input.DeepCopy())
						return done, client.IgnoreNotFound(err)
					},
				}.play(t, func(st *stage) {
					edit(st, widget("a"), func(w *testapi.Widget) { w.Spec.Value = input.Name })
					time.Sleep(minute)
					st.Expect(st.during(st.touchInput)).To(Equal(1))
					st.pause("yes")
					st.Expect(st.during(st.touchInput) + st.within(time.Hour)).To(Equal(c.wakes))
				})
			})
		}
	}
}

// Upstream's builder would reconcile it, so postponing must not lose the event.
func TestARepeatOfAnotherWatchReachesAnObjectThatWasExcludedAlready(t *testing.T) {
	scene{options: whileActive, chain: watching(input)}.play(t, func(st *stage) {
		st.create("a")
		st.pause("yes")
		st.churn(st.touchInput)
		st.Expect(st.during(st.touchInput)).To(BeZero())
		st.Expect(st.within(minute)).To(Equal(1))
	})
}

func TestAnExcludedObjectKeepsTheRequeueThatItAskedFor(t *testing.T) {
	scene{options: whileActive, chain: adaptive,
		reconcile: func(context.Context, *stage, *testapi.Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: 10 * minute}, nil
		},
	}.play(t, func(st *stage) {
		st.churn(st.beat)
		st.beat()
		st.Expect(st.pause("yes") + st.within(9*minute)).To(BeZero())
		st.Expect(st.within(minute)).To(Equal(1))
	})
}

func TestAConflictDoesNotWakeAnExcludedObject(t *testing.T) {
	conflicting := func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
		if w.Status.Phase = "Ready"; st.runs.Load() == 1 {
			edit(st, widget("a"), func(w *testapi.Widget) { w.Labels = map[string]string{"paused": "yes"} })
			st.Expect(st.write(ctx, w)).NotTo(Succeed())
		}
		return done, nil
	}
	scene{options: whileActive, reconcile: conflicting}.play(t, func(st *stage) {
		st.create("a")
		st.Expect(st.within(time.Hour)).To(Equal(1))
		st.Expect(st.pause("")).To(Equal(1))
	})
}

func TestAPacedEventDoesNotReachAnObjectThatWasExcludedSince(t *testing.T) {
	paced := func(b *builder.Builder) *builder.Builder {
		return b.WithPacing(pacing.Policy{Debounce: 10 * second})
	}
	scene{options: whileActive, chain: paced}.play(t, func(st *stage) {
		st.create("a")
		time.Sleep(minute)
		st.Expect(st.during(st.beat)).To(BeZero())
		st.Expect(st.pause("yes") + st.within(time.Hour)).To(BeZero())
	})
}

func TestAnExcludedObjectKeepsARequeueThatADriftPollReplaced(t *testing.T) {
	polled := func(b *builder.Builder) *builder.Builder {
		return b.WithPacing(pacing.Policy{DriftInterval: minute})
	}
	for name, chain := range map[string]chain{"control, no poll": nil, "with a poll": polled} {
		t.Run(name, func(t *testing.T) {
			scene{options: whileActive, chain: chain,
				reconcile: func(context.Context, *stage, *testapi.Widget) (reconcile.Result, error) {
					return reconcile.Result{RequeueAfter: 10 * minute}, nil
				},
			}.play(t, func(st *stage) {
				st.create("a")
				time.Sleep(second)
				st.Expect(st.pause("yes") + st.within(15*minute)).To(Equal(1))
			})
		})
	}
}
