package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/intercept"
)

const (
	// reviewInterval is how often a waiting request looks for what no event announces, such as an informer's removal.
	reviewInterval = time.Second
	// maxQueued is how long a request that fell due is expected to take to reach a worker.
	maxQueued = time.Hour
	// rememberedDeletions limits waits.gone. Past it, a request waits until the informer gets a later event.
	rememberedDeletions = 128
)

// waits keeps each request from being reconciled while a cache is known to lack its writes. It looks at the informers
// themselves, so it does not depend on any watch of the controller.
type waits struct {
	controller *Controller
	turns      atomic.Uint64
	listening  sync.Map // *intercept.Informer to a function that begins to listen, once

	mu sync.Mutex
	// gone maps a cachedID to the version of its deletion, which may come before the reply to its write.
	gone     *lru.Cache
	objects  compact.Map[cachedID, []*expectation] // in the order of their replies
	requests compact.Map[reconcile.Request, *waiter]
}

// waiter is a request with expectations, or one that has had to wait and has not been reconciled since.
type waiter struct {
	expected sets.Set[*expectation]
	// fellDue is the turn at which it first had to wait. Later writes do not count, or a goroutine could starve it.
	fellDue uint64
	since   time.Time
	holding int         // how many of its expectations hold it
	timer   *time.Timer // runs while it is held
}

func (w *waiter) counts(e *expectation) bool { return w.fellDue == 0 || e.turn < w.fellDue }

func (w *waiter) hold(e *expectation, holds bool) {
	if holds && !e.holds {
		w.holding++
	} else if e.holds && !holds {
		w.holding--
	}
	e.holds = holds
}

// free ends the wait if nothing holds the request any more, and reports whether it did.
func (w *waiter) free() bool {
	if w.holding > 0 || w.timer == nil {
		return false
	}
	w.timer.Stop()
	w.timer = nil
	return true
}

// turn returns a number that is higher than all before it.
func (ws *waits) turn() uint64 { return ws.turns.Add(1) }

// prepare is called before a write is sent, and returns its turn.
func (ws *waits) prepare(sent *intercept.Write) uint64 {
	for _, informer := range ws.controller.informersOf(sent) {
		if informer.Working() {
			ws.listen(informer)
		}
	}
	return ws.turn()
}

func (ws *waits) add(e expectation) {
	ws.listen(e.id.informer) // It may have synced since the write was sent.
	ws.mu.Lock()
	defer ws.mu.Unlock()
	earlier := ws.objects.Get(e.id)
	if len(earlier) > 0 && e.version == "" { // That identifies the deleted object better than the cache does.
		e.uid = earlier[len(earlier)-1].uid
	} else if e.version == "" && e.uid == "" { // The cache may hold a successor by now.
		e.unsure = true
	}
	if gone, known := ws.gone.Get(e.id); known && e.reachedBy(gone.(string)) ||
		e.metBy(e.id.informer.Peek(e.id.key), len(earlier) == 0) {
		return
	}
	w := ws.requests.Get(e.request)
	if w == nil {
		w = &waiter{expected: sets.New[*expectation]()}
		ws.requests.Set(e.request, w)
	}
	w.expected.Insert(&e)
	w.hold(&e, w.timer != nil && w.counts(&e))
	ws.objects.Set(e.id, append(earlier, &e))
}

func (ws *waits) listen(informer *intercept.Informer) {
	begin, known := ws.listening.Load(informer)
	if !known {
		begin, _ = ws.listening.LoadOrStore(informer, sync.OnceFunc(func() {
			informer.Listen(ws.controller.lifetime, &intercept.Listener{
				Stored: func(obj client.Object, deleted, tombstone bool) {
					ws.stored(cachedID{informer, client.ObjectKeyFromObject(obj)}, obj, deleted, tombstone)
				},
			})
		}))
	}
	begin.(func())()
}

// stored is called after an informer has stored or deleted an object.
func (ws *waits) stored(id cachedID, obj client.Object, deleted, tombstone bool) {
	if ws.mu.Lock(); deleted {
		ws.gone.Add(id, obj.GetResourceVersion())
	}
	freed := ws.settle(id, func(e *expectation) bool {
		return e.reachedBy(obj.GetResourceVersion()) || tombstone && e.version != "" && e.uid == obj.GetUID()
	})
	ws.mu.Unlock()
	ws.release(freed)
}

// settle removes the object's expectations that are over, or that its informer meets. Over may be nil. It returns the
// requests that were held until now.
func (ws *waits) settle(id cachedID, over func(*expectation) bool) (freed []reconcile.Request) {
	all := ws.objects.Get(id)
	if len(all) == 0 {
		return nil
	}
	cached, first := id.informer.Peek(id.key), true
	all = slices.DeleteFunc(all, func(e *expectation) bool {
		if (over == nil || !over(e)) && !e.metBy(cached, first) {
			first = false
			return false
		}
		w := ws.requests.Get(e.request)
		w.expected.Delete(e)
		if w.hold(e, false); w.free() {
			freed = append(freed, e.request)
		}
		if len(w.expected) == 0 && w.fellDue == 0 {
			ws.requests.Delete(e.request)
		}
		return true
	})
	if ws.objects.Set(id, all); len(all) == 0 {
		ws.objects.Delete(id)
	}
	return freed
}

func (ws *waits) release(requests []reconcile.Request) {
	for _, request := range requests {
		ws.controller.gate.release(request, ownWrites)
	}
}

// holds reports whether a request that is due must wait. If so, it is released when the wait is over.
func (ws *waits) holds(request reconcile.Request) bool { return ws.review(request, false) }

// review drops the request's expectations that are met or not worth waiting for, and reports whether any still count.
// Timed is true for the review that follows a reviewInterval of waiting.
func (ws *waits) review(request reconcile.Request, timed bool) (held bool) {
	var freed []reconcile.Request
	defer func() { ws.release(freed) }()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.requests.Get(request)
	if w == nil || w.timer != nil && !timed || w.timer == nil && timed {
		return w != nil && w.timer != nil
	}
	next := reviewInterval
	for e := range w.expected {
		if freed = append(freed, ws.settle(e.id, nil)...); !w.expected.Has(e) || !w.counts(e) {
			continue
		}
		if timed && e.holds { // If no request was waiting, a timeout does not show that the informer is stalled now.
			ws.report(e, w)
		}
		if timed && e.passed || !time.Now().Before(e.deadline()) {
			freed = append(freed, ws.settle(e.id, func(other *expectation) bool { return other == e })...)
		} else {
			// An object that came and went during a relist brings no event.
			e.passed, next = e.version != "" && e.id.informer.Passed(e.version), min(next, time.Until(e.deadline()))
		}
	}
	// A write to a stalled informer holds nothing for now, but it does once that delivers again.
	for e := range w.expected {
		w.hold(e, w.counts(e) && e.id.informer.Delivering() && ws.controller.lifetime.Err() == nil)
	}
	if w.free() {
		freed = append(freed, request)
	}
	if w.holding == 0 {
		return false
	}
	if w.fellDue == 0 {
		w.fellDue, w.since = ws.turn(), time.Now()
	}
	w.timer = time.AfterFunc(next, func() { ws.review(request, true) })
	return true
}

// report logs a wait that is long or has timed out, once for each informer until it delivers again.
func (ws *waits) report(e *expectation, w *waiter) {
	informer, log := e.id.informer, ws.controller.log
	details := []any{"kind", informer.String(), "object", e.id.key, "request", e.request.NamespacedName}
	switch {
	case !informer.Delivering() || e.passed:
	case e.unsure: // The informer may be healthy, so other writes are still awaited.
		if !time.Now().Before(e.deadline()) && !informer.Slow.Swap(true) {
			log.Info("The cache did not show the controller's own write in time. Its selectors may leave that object out",
				details...)
		}
	case !time.Now().Before(e.deadline()):
		informer.Stalled.Store(true)
		log.Info("The cache did not show the controller's own write in time. Reconciles may read a stale cache until its "+
			"watch delivers again", append(details, "waited", e.deadline().Sub(e.replied).String())...)
	case time.Since(w.since) >= shortWait && !informer.Slow.Swap(true):
		log.Info("A request is waiting until the cache shows its own write. The watch of that kind is behind", details...)
	}
}

// begin is called when a reconcile begins. All writes so far count for the next one.
func (ws *waits) begin(request reconcile.Request) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.requests.Get(request); w != nil {
		ws.reset(request, w)
	}
}

func (ws *waits) reset(request reconcile.Request, w *waiter) {
	if w.fellDue = 0; len(w.expected) == 0 {
		ws.requests.Delete(request)
	}
}

// sweep frees what no event or reconcile will free.
func (ws *waits) sweep() {
	var freed []reconcile.Request
	defer func() { ws.release(freed) }()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for id := range ws.objects.All() {
		freed = append(freed, ws.settle(id, func(e *expectation) bool {
			return time.Since(e.deadline()) > 0 && ws.requests.Get(e.request).timer == nil
		})...)
	}
	for request, w := range ws.requests.All() {
		if w.fellDue != 0 && w.timer == nil && time.Since(w.since) > maxQueued {
			ws.reset(request, w)
		}
	}
	for informer := range ws.listening.Range {
		if informer.(*intercept.Informer).Removed() {
			ws.listening.Delete(informer)
		}
	}
}
