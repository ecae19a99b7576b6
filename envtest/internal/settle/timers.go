package settle

import (
	"cmp"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/harness"
)

// timer is a request's one delayed add: the earliest time and the highest priority asked for.
type timer struct {
	clock    *time.Timer
	at       time.Time
	order    uint64 // in which the timers were set
	priority int
	awaited  bool // Settle waits for it; otherwise Hold keeps it back
}

func (t *timer) before(other *timer) bool {
	return cmp.Or(t.at.Compare(other.at), cmp.Compare(t.order, other.order)) < 0
}

// Stepping reports whether a Hold is in force.
func (t *Tracker) Stepping() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.holds > 0
}

// Hold keeps requeues and late retries back until release is called. Those that fell due then run. Postponed requests
// run at once, so that no test depends on the clock.
func (t *Tracker) Hold() (release func()) {
	var gates []harness.Gate
	t.update(func() { t.holds, gates = t.holds+1, t.gates })
	for _, gate := range gates {
		gate.ReleasePostponed()
	}
	return func() {
		t.update(func() {
			t.holds--
			for _, q := range t.queues {
				for _, waiting := range q.timers {
					waiting.clock.Reset(time.Until(waiting.at))
				}
			}
		})
	}
}

func (q *queue) schedule(req reconcile.Request, after time.Duration, priority int, awaited bool) {
	t := q.tracker
	t.timersSet++
	next := &timer{at: t.now().Add(after), order: t.timersSet, priority: priority, awaited: awaited}
	if earlier := q.cancelTimer(req); earlier != nil {
		next.priority, next.awaited = max(priority, earlier.priority), awaited || earlier.awaited
		if earlier.at.Before(next.at) {
			next.at = earlier.at
		}
	}
	if awaited {
		t.epoch++
	}
	q.timers[req] = next
	next.clock = time.AfterFunc(time.Until(next.at), func() {
		q.change(func() func() {
			if q.timers[req] != next || t.advancing() || t.holds > 0 && !next.awaited {
				return nil
			}
			return q.fire(req)
		})
	})
}

func (q *queue) fire(req reconcile.Request) (forward func()) {
	return q.enqueue(req, q.cancelTimer(req).priority)
}

func (q *queue) cancelTimer(req reconcile.Request) *timer {
	waiting := q.timers[req]
	if waiting != nil {
		waiting.clock.Stop()
		delete(q.timers, req)
	}
	return waiting
}

func (q *queue) ShutDown() {
	q.dropWork()
	q.requestQueue.ShutDown()
}

func (q *queue) ShutDownWithDrain() {
	q.dropWork()
	q.requestQueue.ShutDownWithDrain()
}

func (q *queue) dropWork() {
	q.tracker.update(func() {
		q.shutDown = true
		clear(q.pending)
		for req := range q.timers {
			q.cancelTimer(req)
		}
	})
}
