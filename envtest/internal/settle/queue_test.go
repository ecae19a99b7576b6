package settle

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type opts = priorityqueue.AddOpts

var request = reconcile.Request{}

type handedOut struct {
	after    time.Duration
	priority int
}

// play makes the adds for one request, then works the queue for an hour.
func play(q priorityqueue.PriorityQueue[reconcile.Request], adds []opts) (runs []handedOut) {
	began := time.Now()
	for _, add := range adds {
		q.AddWithOpts(add, request)
	}
	time.AfterFunc(time.Hour, q.ShutDown)
	for {
		req, priority, shutDown := q.GetWithPriority()
		if shutDown {
			return runs
		}
		runs = append(runs, handedOut{time.Since(began), priority})
		q.Done(req)
	}
}

func wrap(inner requestQueue) *queue {
	q := newQueue(NewTracker(), "test")
	q.requestQueue = inner
	q.prioritized, _ = inner.(priorityqueue.PriorityQueue[reconcile.Request])
	q.limiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](5*time.Millisecond, time.Hour)
	q.tracker.queues = append(q.tracker.queues, q)
	return q
}

func TestQueueHandsOutWhatUpstreamWould(t *testing.T) {
	low, high := ptr.To(-100), ptr.To(10)
	for name, adds := range map[string][]opts{
		"a priority is kept":                   {{Priority: low}},
		"a delayed priority is kept":           {{After: time.Second, Priority: low}},
		"a priority rises":                     {{Priority: low}, {Priority: high}},
		"a priority does not fall":             {{Priority: high}, {Priority: low}},
		"the earlier time wins if first":       {{After: time.Second}, {After: time.Minute, Priority: high}},
		"the earlier time wins if last":        {{After: time.Minute, Priority: high}, {After: time.Second}},
		"a run absorbs a timer":                {{After: time.Minute, Priority: high}, {}},
		"a queued request absorbs a later one": {{}, {After: time.Minute, Priority: high}},
		"a retry waits":                        {{RateLimited: true}},
		"a retry takes the shorter wait":       {{RateLimited: true, After: time.Millisecond}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				want := play(priorityqueue.New[reconcile.Request](""), adds)
				got := play(wrap(priorityqueue.New[reconcile.Request]("")), adds)
				NewWithT(t).Expect(got).To(And(HaveLen(1), Equal(want)))
			})
		})
	}
}

func TestPlainQueueKeepsATimerAcrossARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plain := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
		NewWithT(t).Expect(play(wrap(plain), []opts{{After: time.Minute}, {}, {}})).
			To(Equal([]handedOut{{after: 0}, {after: time.Minute}}))
	})
}

func TestRequestAddedBehindTheWrapperStillRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := priorityqueue.New[reconcile.Request]("")
		own.Add(request)
		NewWithT(t).Expect(play(wrap(own), nil)).To(HaveLen(1))
	})
}

func TestHandlersDelayIsAwaitedWhileItsRequestRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		q := wrap(priorityqueue.New[reconcile.Request](""))
		defer q.ShutDown()
		defer q.tracker.Hold()()
		q.Add(request)
		q.Get()
		result, err := q.recorded(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			q.AddAfter(request, time.Second)
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		})).Reconcile(t.Context(), request)
		g.Expect(err).NotTo(HaveOccurred())
		q.AddAfter(request, result.RequeueAfter)
		q.Done(request)

		g.Expect(q.tracker.Settle(withinAMinute(t))).To(MatchError(ContainSubstring(`"test" has / queued`)))
	})
}

func TestBusyIsNamedUntilDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, tracker := NewWithT(t), NewTracker()
		first, second := tracker.Busy("a look-up"), tracker.Busy("a look-up")
		first()
		first()
		g.Expect(tracker.Settle(withinAMinute(t))).To(MatchError(ContainSubstring("waiting for: a look-up")))
		second()
		g.Expect(tracker.Settle(withinAMinute(t))).To(Succeed())
	})
}

func withinAMinute(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestAdvanceIncludesWhatIsDueAtExactlyItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q := NewWithT(t), wrap(priorityqueue.New[reconcile.Request](""))
		defer q.ShutDown()
		defer q.tracker.Hold()()
		defer q.tracker.Record(Recording{})()
		var runs atomic.Int32
		go func() {
			for req, shutDown := q.Get(); !shutDown; req, shutDown = q.Get() {
				runs.Add(1)
				q.Done(req)
			}
		}()
		q.AddAfter(request, time.Hour)
		g.Expect(q.tracker.Advance(t.Context(), time.Hour-1)).To(Succeed())
		g.Expect(runs.Load()).To(BeZero())
		g.Expect(q.tracker.Advance(t.Context(), 1)).To(Succeed())
		g.Expect(runs.Load()).To(BeEquivalentTo(1))
	})
}
