package postpone

import (
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/object/compare"
)

const (
	// loopLength is in how many reconciles in a row a request may change one path before it counts as a loop.
	loopLength = 100
	// managerAtOnce is how many changes of a path through the manager's client run at once.
	managerAtOnce = 100
	// guessWindow is how long after a reconcile an update may be taken for its write, without Instrument.
	guessWindow = time.Second
	// maxAskAgain is how many restamps may wait for the end of one reconcile.
	maxAskAgain = 64
)

// echo is what has become of the event from a request's own restamp.
type echo uint8

const (
	unheard echo = iota
	waited       // it was postponed
	woke         // it was treated like any event from an own write
)

// writerOf returns the update's writer, which it guesses if the controller cannot see writes.
func (p *Postponer) writerOf(h *history, u Update, now time.Duration) Writer {
	switch {
	case u.Writer == Claimed && p.changedByManager(h, u, now):
		return Manager
	case p.Instrumented, h.runs == 0, !h.running && now-h.ended >= guessWindow, p.all(h, u, now, h.repeats):
		return u.Writer
	}
	return Own
}

// all reports whether all the update's paths have changed lately, and pass the test.
func (p *Postponer) all(h *history, u Update, now time.Duration, test func(*path) bool) bool {
	return !slices.ContainsFunc(u.Changes, func(change compare.Change) bool {
		known := h.find(p.idOf(u, change), now, p.maxDelay())
		return known == nil || !test(known)
	})
}

func (p *Postponer) changedByManager(h *history, u Update, now time.Duration) bool {
	return p.all(h, u, now, func(known *path) bool { return known.byManager > 0 })
}

// Background reports whether a write without a reconcile's context is not the request's after all, because its paths
// also change that way while the request is not running. A goroutine's heartbeat is such a write.
func (p *Postponer) Background(request reconcile.Request, write Update) bool {
	now := p.now()
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.requests.Get(request)
	return h != nil && p.changedByManager(h, write, now)
}

// decideOwn decides about the event from the request's own write.
func (p *Postponer) decideOwn(h *history, u Update, now time.Duration) Decision {
	since := time.Now().Add(h.began - now)
	restamp := !slices.ContainsFunc(u.Changes, func(c compare.Change) bool { return !c.Restamps(since) })
	if restamp && h.running && h.askAgain < maxAskAgain {
		h.askAgain++
		return Decision{Verdict: AskAgain}
	}
	last := h.outcome
	restamp = restamp && !h.running
	// A message can hold progress, so its event is needless only if the reconciler has asked to be called again. The
	// backoff of a bare Requeue would slow that progress down without end.
	harmless := restamp && !last.Worked && (last.Requeue ||
		!slices.ContainsFunc(u.Changes, func(c compare.Change) bool { return c.Form == compare.Message }))
	retrying := restamp && last.Failed && last.Retry

	interval, anyNew, again := time.Duration(0), false, true
	count := func(changed *path) {
		if !harmless && !retrying && h.extendRow(changed) {
			interval = max(interval, min(changed.interval(now), p.maxDelay()))
		}
	}
	for _, change := range u.Changes {
		changed, isNew := h.touch(p.idOf(u, change), now, p.maxDelay())
		count(changed)
		anyNew, again = anyNew || isNew, restamp && h.restampsAgain(changed, change) && again
	}
	// Several writers that take turns could be guessed for ever, so all guesses also count as one path.
	if !p.Instrumented {
		guesses, _ := h.touch(0, now, p.maxDelay())
		count(guesses)
	}
	needless := retrying || harmless && again
	if needless && u.Alone {
		return Decision{Verdict: Drop}
	}
	if h.cover(nil, true); needless && !anyNew { // It may be another writer's, so it must not be lost.
		h.echo = max(h.echo, waited)
		return h.waitFor(Loop, p.maxDelay(), now)
	}
	if restamp {
		h.echo = woke
	}
	if anyNew {
		return Decision{}
	}
	return h.waitFor(Loop, interval, now)
}

// restampsAgain notes a restamp, and reports whether it only repeats those that have woken the latest reconciles. A
// reconciler that does one chore at a time, and records the time of each, is still making progress.
func (h *history) restampsAgain(p *path, change compare.Change) bool {
	if p.stamped < h.unechoed {
		p.elements = 0
	}
	again := h.echoed() && p.elements != 0 && change.Elements&^p.elements == 0
	p.stamped, p.elements = h.runs, p.elements|change.Elements
	return again
}

// extendRow notes that the latest reconcile has changed the path, and reports whether that is a loop.
func (h *history) extendRow(p *path) (loop bool) {
	if p.written < h.finished {
		p.row = 0
	}
	if p.written != h.runs {
		p.written, p.row = h.runs, min(p.row+1, loopLength)
	}
	return p.row == loopLength
}
