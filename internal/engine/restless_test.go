package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// inTurn returns a reconciler that writes its Widget after each change, and then returns the error.
func inTurn(result error, changes ...func(*testapi.Widget)) reconciler {
	return func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
		for _, change := range changes {
			change(w)
			if err := st.write(ctx, w); err != nil {
				return done, err
			}
		}
		return done, result
	}
}

func TestALoopThatRequeuesAfterAConflictSlowsDown(t *testing.T) {
	for name, swallow := range map[string]bool{"control, it returns the conflict": false, "it requeues": true} {
		t.Run(name, func(t *testing.T) {
			scene{reconcile: func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
				count(w)
				err := st.write(ctx, w)
				if swallow && apierrors.IsConflict(err) {
					return reconcile.Result{Requeue: true}, nil //nolint:staticcheck // Operators still write this.
				}
				return done, err
			}}.eachWay(t, func(st *stage) {
				st.create("a")
				repeat(997*time.Millisecond, 2*minute, st.beat)
				// Each beat may cost one reconcile, because the reconciles do work.
				st.Expect(st.during(func() { repeat(997*time.Millisecond, minute, st.beat) })).To(BeNumerically("<", 150))
			})
		})
	}
}

func TestTwoStatusWritesInOneReconcileComeToRest(t *testing.T) {
	for name, r := range map[string]reconciler{
		"two restamps":            inTurn(nil, stampExactly, stampExactly),
		"a restamp and a counter": inTurn(nil, stampExactly, count),
	} {
		t.Run(name, func(t *testing.T) {
			scene{reconcile: r}.eachWay(t, func(st *stage) {
				st.create("a")
				time.Sleep(3 * minute)
				st.Expect(st.within(minute)).To(BeNumerically("<", 20))
			})
		})
	}
}

func TestAFailingReconcilerWithTwoStatusWritesSlowsDown(t *testing.T) {
	phase := func(p string) func(*testapi.Widget) { return func(w *testapi.Widget) { w.Status.Phase = p } }
	scene{reconcile: inTurn(errors.New("denied"), phase("Reconciling"), phase("Failed"))}.eachWay(t, func(st *stage) {
		st.create("a")
		time.Sleep(3 * minute)
		st.Expect(st.within(minute)).To(BeNumerically("<", 20))
	})
}

func TestALoopOfManyPathsSlowsDown(t *testing.T) {
	for _, members := range []int{32, 33} {
		t.Run(fmt.Sprint(members), func(t *testing.T) {
			scene{reconcile: changing(0, func(w *testapi.Widget) {
				w.Status.Conditions = nil
				for i := range members {
					w.Status.Conditions = append(w.Status.Conditions,
						metav1.Condition{Type: fmt.Sprint("Member", i), Message: "checked at " + time.Now().String()})
				}
			})}.play(t, func(st *stage) {
				st.create("a")
				time.Sleep(30 * second)
				st.Expect(st.within(10 * second)).To(BeNumerically("<", 20))
			})
		})
	}
}

// The API server moves the generation of a Deployment when its annotations change.
func TestAnAnnotationThatMovesTheGenerationComesToRestUnderAdaptive(t *testing.T) {
	for name, step := range map[string]int64{"control": 0, "like a Deployment": 1} {
		t.Run(name, func(t *testing.T) {
			scene{adaptive: true, reconcile: changing(0, func(w *testapi.Widget) {
				w.Annotations = map[string]string{"example.com/checked": time.Now().Format(time.RFC3339Nano)}
				w.Generation += step
			})}.play(t, func(st *stage) {
				st.create("a")
				time.Sleep(minute)
				st.Expect(st.within(minute)).To(BeNumerically("<", 20))
			})
		})
	}
}

// Each reconcile does the first chore that is due, records when, and relies on the event of that write.
func TestChoresRecordedAsTimesAllRun(t *testing.T) {
	chores := []string{"snapshot", "upload", "verify", "prune"}
	due := func(w *testapi.Widget) (due []string) {
		for _, chore := range chores {
			if last, _ := time.Parse(time.RFC3339, w.Annotations[chore]); time.Since(last) > time.Hour {
				due = append(due, chore)
			}
		}
		return due
	}
	scene{adaptive: true, reconcile: func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
		if due := due(w); len(due) > 0 {
			metav1.SetMetaDataAnnotation(&w.ObjectMeta, due[0], time.Now().Format(time.RFC3339))
			return reconcile.Result{}, st.write(ctx, w)
		}
		return reconcile.Result{RequeueAfter: 61 * time.Minute}, nil
	}}.play(t, func(st *stage) {
		st.create("a")
		time.Sleep(59 * time.Minute) // A recorded time loses its fraction of a second, so it may be due before the hour.
		st.Expect(due(live(st, widget("a")))).To(BeEmpty(), "in the first round")
		time.Sleep(41 * time.Minute)
		st.Expect(due(live(st, widget("a")))).To(BeEmpty(), "in the second round")
	})
}

func TestProgressInAMessageWithRequeueTrueFinishes(t *testing.T) {
	copied := func(w *testapi.Widget) (n int) {
		for _, c := range w.Status.Conditions {
			n, _ = strconv.Atoi(c.Message)
		}
		return n
	}
	scene{adaptive: true, reconcile: func(ctx context.Context, st *stage, w *testapi.Widget) (reconcile.Result, error) {
		if copied(w) == 50 {
			return reconcile.Result{}, nil
		}
		w.Status.Conditions = []metav1.Condition{{Type: "Ready", Message: strconv.Itoa(copied(w) + 1)}}
		return reconcile.Result{Requeue: true}, st.write(ctx, w) //nolint:staticcheck // Operators still write this.
	}}.play(t, func(st *stage) {
		st.create("a")
		time.Sleep(time.Hour)
		st.Expect(copied(live(st, widget("a")))).To(Equal(50))
	})
}
