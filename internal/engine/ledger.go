package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

// These limits bound the ledger's memory. Past either of them, the request is woken more often, never less often.
const (
	// maxWrites is how many writes of one request to one object are kept separately while their events are pending.
	maxWrites = 8
	// maxHeld is how many events wait for the reply to one write.
	maxHeld = 1024
)

// ledger matches one controller's writes with the events that they cause. It decides which events are a request's
// own, and when it must be reconciled although the rule dropped an event. The caller acts on these decisions.
type ledger struct {
	mu       sync.Mutex
	events   uint64 // how many the controller's watches have delivered
	flights  []*flight
	objects  compact.Map[objectID, map[reconcile.Request]*entry]
	requests compact.Map[reconcile.Request, *requestEntries]
}

// objectID identifies an object in one watch. Each watch has its own goroutine, so watches progress independently.
type objectID struct {
	watch *Watch
	key   client.ObjectKey
}

// entry holds the writes of one request to one object whose events have not arrived, oldest first.
type entry struct {
	id      objectID
	request reconcile.Request
	writes  []*pending
}

// flight is a write that has been sent and has not returned. Its event may come before its reply.
type flight struct {
	watch              *Watch
	request            reconcile.Request
	name, generateName string
	writer             postpone.Writer

	held     []*heldEvent
	overflow bool
	stale    bool // a later reconcile began
	runEnded bool

	lastEvent uint64 // of its watch, when the write was sent
}

// heldEvent is an event whose decision for a request waits until that request's writes have returned.
type heldEvent struct {
	event   *informerEvent
	request reconcile.Request
	flights int
}

// decision is what an event means for one request.
type decision struct {
	event   *informerEvent
	request reconcile.Request
	own     *pending // its write that has the event's version
	late    *pending // its unanswered write, which may be the event's cause
	wake    bool
	release bool // it no longer needs to wait for its handlers
}

// The namespace is left out, since a namespaced client may fill it in later.
func (f *flight) mayCause(w *Watch, obj client.Object) bool {
	return f.watch == w && (f.name == obj.GetName() || f.name == "" && f.generateName == obj.GetGenerateName())
}

// send records a write before it is sent.
func (l *ledger) send(f *flight, runEnded *atomic.Bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flights = append(l.flights, f)
	f.lastEvent, f.runEnded = f.watch.lastEvent, runEnded.Load()
}

// reply ends a flight. W is nil if the write causes no event. Wake is true if the request must be woken, because there
// were too many events to hold, or because a newer version has already arrived after a conflict.
func (l *ledger) reply(f *flight, key client.ObjectKey, w *pending) (decisions []decision, wake bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flights = slices.DeleteFunc(l.flights, func(other *flight) bool { return other == f })
	if w != nil {
		w.stale, w.runEnded, w.awaited = f.stale, f.runEnded, w.awaited && !f.overflow
		if wake = w.outcome == conflicted && w.runEnded && w.superseded; !wake {
			l.record(objectID{f.watch, key}, f.request, w)
		}
	}
	for _, held := range f.held {
		if held.flights--; held.flights == 0 {
			decisions = append(decisions, l.decide(f.watch, held.event, held.request))
		}
	}
	return decisions, wake || f.overflow
}

func (l *ledger) record(id objectID, request reconcile.Request, w *pending) {
	e := l.objects.Get(id)[request]
	if e == nil {
		if w.outcome == deleted && w.version == "" {
			return // The cache never had the object, and this request has not created it.
		}
		e = l.newEntry(id, request)
	}
	isStored := func(old *pending) bool { return old.outcome == stored }
	for _, old := range e.writes {
		// The request's own earlier write identifies the deleted object better than the cache does.
		if w.outcome == deleted && isStored(old) {
			w.uid, w.version, w.awaited = old.uid, old.version, w.awaited && !old.outside
		}
	}
	// A write replaces an earlier one with the same result: the same version, a conflict, or no answer.
	e.writes = slices.DeleteFunc(e.writes, func(old *pending) bool {
		repeated := old.outcome == w.outcome && (w.outcome != stored || old.version == w.version)
		if w.stale = w.stale || repeated && old.stale; repeated && w.outcome == stored {
			w.intent, w.writer = cmp.Or(old.intent, w.intent), old.writer
		}
		return repeated
	})
	if e.writes = append(e.writes, w); len(e.writes) > maxWrites {
		oldest := slices.IndexFunc(e.writes, isStored)
		next := e.writes[oldest+1+slices.IndexFunc(e.writes[oldest+1:], isStored)]
		next.stale = next.stale || e.writes[oldest].stale
		e.writes = slices.Delete(e.writes, oldest, oldest+1)
	}
}

func (l *ledger) newEntry(id objectID, request reconcile.Request) *entry {
	e := &entry{id: id, request: request}
	if l.objects.Get(id) == nil {
		l.objects.Set(id, map[reconcile.Request]*entry{})
	}
	if l.requests.Get(request) == nil {
		l.requests.Set(request, &requestEntries{entries: map[objectID]*entry{}})
	}
	l.objects.Get(id)[request], l.requests.Get(request).entries[id] = e, e
	return e
}

// remove drops the entry's writes that are done, and then the entry if it is empty.
func (l *ledger) remove(e *entry, done func(*pending) bool) {
	if e.writes = slices.DeleteFunc(e.writes, done); len(e.writes) > 0 {
		return
	}
	writers, a := l.objects.Get(e.id), l.requests.Get(e.request)
	if delete(writers, e.request); len(writers) == 0 {
		l.objects.Delete(e.id)
	}
	if delete(a.entries, e.id); len(a.entries) == 0 {
		l.requests.Delete(e.request)
	}
}

// count counts an event before its handler sees it, and reports whether observe must be called afterwards.
func (l *ledger) count(w *Watch, obj client.Object) (concerned bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events++
	w.lastEvent = l.events
	return l.objects.Len() > 0 && l.objects.Get(objectID{w, client.ObjectKeyFromObject(obj)}) != nil ||
		slices.ContainsFunc(l.flights, func(f *flight) bool { return f.mayCause(w, obj) })
}

// observe returns a decision for each request that wrote the event's object, and for each request that the event wakes.
// A request with a write in flight gets its decision from reply instead.
func (l *ledger) observe(w *Watch, e *informerEvent) (decisions []decision) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := map[reconcile.Request]*heldEvent{}
	for _, f := range l.flights {
		if !f.mayCause(w, e.object) {
			continue
		}
		if len(f.held) == maxHeld {
			f.overflow = true
			continue
		}
		if held[f.request] == nil {
			held[f.request] = &heldEvent{event: e, request: f.request}
		}
		held[f.request].flights++
		f.held = append(f.held, held[f.request])
	}
	requests := sets.KeySet(l.objects.Get(objectID{w, client.ObjectKeyFromObject(e.object)})).Union(sets.KeySet(e.adds))
	requests.Insert(e.misled...)
	for request := range requests {
		if held[request] == nil {
			decisions = append(decisions, l.decide(w, e, request))
		}
	}
	return decisions
}

func (l *ledger) decide(w *Watch, event *informerEvent, request reconcile.Request) decision {
	d := decision{event: event, request: request}
	e := l.objects.Get(objectID{w, client.ObjectKeyFromObject(event.object)})[request]
	if e == nil {
		return d
	}
	a := l.requests.Get(request)
	l.remove(e, func(w *pending) bool {
		seen := w.sees(event)
		if d.wake = d.wake || seen.wake; seen.own {
			d.own = w
		} else if w.outcome == unanswered {
			d.late = w
		}
		return seen.done
	})
	d.release = !a.graceEnds.IsZero() && !a.handling()
	return d
}

// unseen returns all entries. The caller may read only their id and request.
func (l *ledger) unseen() (entries []*entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, writers := range l.objects.All() {
		entries = slices.AppendSeq(entries, maps.Values(writers))
	}
	return entries
}

// sweep forgets the entry's old writes whose event will not arrive. The cache is ahead of its handlers, so this must be
// true in two sweeps in a row. RequestGone is true if the request's For object does not exist.
func (l *ledger) sweep(e *entry, cached client.Object, requestGone bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(e.writes) == 0 {
		return
	}
	l.remove(e, func(w *pending) bool {
		was, age := w.obsolete, time.Since(w.replied)
		if age <= lateWindow {
			return false
		}
		w.intent = nil // It holds the body. Without it, the event wakes the request.
		w.obsolete = !w.outstanding(cached) || age > orphanLifetime && (cached == nil || requestGone)
		return was && w.obsolete
	})
}
