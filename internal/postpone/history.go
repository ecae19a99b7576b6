package postpone

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/quietwatch/quietwatch/internal/object/compare"
)

const (
	// maxPaths is how many paths are remembered for one request. Any further path always counts as new.
	maxPaths = 4096
	// maxCovers is how many different paths one reconcile can be evidence for.
	maxCovers = 64
	// share divides the time for which a path has been changing. The result is how long its events may wait.
	share = 10
)

// history is what has happened to one request. Its reconciles are numbered from one.
type history struct {
	paths  []path    // sorted by id
	covers []*record // the paths that its next reconcile will cover

	began, ended time.Duration // of the latest reconcile
	runs         uint32        // how many have begun
	worked       uint32        // the last one that did work or failed
	finished     uint32        // the last one before the latest that was not cut short
	unechoed     uint32        // the last one that a restamp of its own did not wake
	outcome      Outcome       // of the last one that has ended
	running      bool

	// These describe the updates since the latest reconcile began.
	waiting   bool // there is one
	unclear   bool // one is the request's own, or has unknown paths
	postponed bool // one is a Repeat
	echo      echo
	askAgain  uint8
}

// path is a path in one object of one watch. A path of noise is shared among the objects.
type path struct {
	id          uint64
	first, last time.Duration // of its changes
	tried       uint32        // the reconcile that covers the first change by another writer since the last work
	written     uint32        // the last reconcile that changed it
	stamped     uint32        // the last reconcile that restamped it
	elements    uint32        // those that were restamped since unechoed
	row         uint8         // in how many reconciles in a row that happened, up to loopLength
	byManager   uint8         // how often others changed it through the manager's client, up to managerAtOnce
}

func (p *Postponer) idOf(u Update, change compare.Change) uint64 {
	if change.Noise {
		u.Object = Object{}
	}
	return maphash.Comparable(p.seed, struct {
		place
		Object
		noise bool
	}{placeOf(u, change), u.Object, change.Noise})
}

func (p *path) interval(now time.Duration) time.Duration { return (now - p.first) / share }

// expired reports whether the path has stopped changing. One that is being restamped outlasts a long queue.
func (h *history) expired(p *path, now, maxDelay time.Duration) bool {
	busy := h.waiting || h.running || now-h.ended < maxDelay
	return (now-p.last)/2 >= maxDelay && (!busy || p.elements == 0 || p.stamped < h.unechoed)
}

func (h *history) search(id uint64) (int, bool) {
	return slices.BinarySearchFunc(h.paths, id, func(p path, id uint64) int { return cmp.Compare(p.id, id) })
}

// find returns nil unless the path has changed lately.
func (h *history) find(id uint64, now, maxDelay time.Duration) *path {
	if i, found := h.search(id); found && !h.expired(&h.paths[i], now, maxDelay) {
		return &h.paths[i]
	}
	return nil
}

// touch records a change. The result is valid until the next call.
func (h *history) touch(id uint64, now, maxDelay time.Duration) (_ *path, isNew bool) {
	i, found := h.search(id)
	if found && !h.expired(&h.paths[i], now, maxDelay) {
		h.paths[i].last = now
		return &h.paths[i], false
	}
	if !found && len(h.paths) == maxPaths {
		return &path{first: now}, true
	}
	if !found {
		h.paths = slices.Insert(h.paths, i, path{})
	}
	h.paths[i] = path{id: id, first: now, last: now}
	return &h.paths[i], true
}

func (h *history) expire(now, maxDelay time.Duration) {
	h.paths = slices.DeleteFunc(h.paths, func(p path) bool { return h.expired(&p, now, maxDelay) })
	if len(h.paths) < cap(h.paths)/4 {
		h.paths = append([]path(nil), h.paths...)
	}
}

// repeats reports whether a reconcile has covered a change of the path, and neither it nor a later one did work.
func (h *history) repeats(p *path) bool {
	return p.tried > h.worked && (p.tried < h.runs || p.tried == h.runs && !h.running)
}

// expect notes that the next reconcile covers a change by another writer.
func (h *history) expect(p *path) {
	if p.tried <= h.worked {
		p.tried = h.runs + 1
	}
}

// cover notes that the next reconcile covers an update with these paths.
func (h *history) cover(records []*record, own bool) {
	h.waiting, h.unclear = true, h.unclear || own || len(records) == 0
	if len(h.covers) == 0 {
		h.covers = records
		return
	}
	for _, r := range records {
		if slices.Contains(h.covers, r) {
			continue
		}
		if h.unclear = h.unclear || len(h.covers) >= maxCovers; !h.unclear {
			h.covers = append(h.covers, r)
		}
	}
}

// waitFor returns the decision for an update that may share one reconcile in each interval with others.
func (h *history) waitFor(verdict Verdict, interval, now time.Duration) Decision {
	if wait := interval - (now - h.began); wait > 0 {
		return Decision{verdict, wait}
	}
	return Decision{}
}

func (h *history) begin(s Start, now time.Duration) {
	// A reconcile that was cut short may not have reached its write, so the next one takes its place.
	cutShort := h.outcome.Failed || h.outcome.Retry || h.outcome.Conflict
	if !cutShort {
		h.finished = h.runs
	}
	if h.echo != woke && (h.echo != waited || s.Timer) && (!cutShort || !h.echoed()) {
		h.unechoed = h.runs + 1
	}
	*h = history{
		paths: h.paths, began: now, runs: h.runs + 1, running: true,
		worked: h.worked, finished: h.finished, unechoed: h.unechoed,
	}
}

// echoed reports whether a restamp of the request's own has woken the latest reconcile.
func (h *history) echoed() bool { return h.unechoed < h.runs }

func (h *history) end(o Outcome, now time.Duration) {
	if h.outcome, h.ended, h.running = o, now, false; o.Worked || o.Failed {
		h.worked = h.runs
	}
}

func (h *history) empty() bool { return len(h.paths) == 0 && !h.waiting && !h.running }
