package settle

import (
	"context"
	"time"
)

// Advance fires the timers that fall due within d, one at a time, and lets the operator settle after each. The caller
// must hold the timers, and be recording.
func (t *Tracker) Advance(ctx context.Context, d time.Duration) error {
	var end time.Time
	t.update(func() {
		t.virtual = time.Now()
		end = t.virtual.Add(d)
	})
	defer t.update(t.resumeClock)

	for {
		if err := t.Settle(ctx); err != nil {
			return err
		}
		if !t.fireNext(end) {
			t.update(func() { t.virtual = end })
			return nil
		}
		for fired := true; fired; fired = t.fireNext(end) {
			if err := t.SettleWrites(ctx); err != nil {
				return err
			}
		}
	}
}

// now is the time by which timers are set. It stands still within Advance, except when a timer fires.
func (t *Tracker) now() time.Time {
	if t.advancing() {
		return t.virtual
	}
	return time.Now()
}

func (t *Tracker) advancing() bool { return !t.virtual.IsZero() }

// fireNext fires the earliest timer, unless that is due after end.
func (t *Tracker) fireNext(end time.Time) (fired bool) {
	var forward func()
	t.update(func() {
		var first *timer
		var fire func() func()
		for _, q := range t.queues {
			for req, waiting := range q.timers {
				if !waiting.at.After(end) && (first == nil || waiting.before(first)) {
					first, fire = waiting, func() func() { return q.fire(req) }
				}
			}
		}
		if fired = first != nil; fired {
			if first.at.After(t.virtual) {
				t.virtual = first.at
			}
			forward = fire()
		}
	})
	if forward != nil {
		forward()
	}
	return fired
}

// resumeClock leaves each timer with the time that it had left.
func (t *Tracker) resumeClock() {
	now := time.Now()
	for _, q := range t.queues {
		for _, waiting := range q.timers {
			waiting.at = now.Add(waiting.at.Sub(t.virtual))
		}
	}
	t.virtual = time.Time{}
}
