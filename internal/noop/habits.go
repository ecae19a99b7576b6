package noop

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/intercept"
)

// maxRoutine is how many calls of one reconcile are remembered as routine.
const maxRoutine = 1024

// Habits records what one controller does again and again, for any kind. That decides which skipped writes must be
// sent after all, and when a request skips nothing. A Cause says why a request is woken.
// The zero value is ready to use.
type Habits[Cause any] struct {
	mu       sync.Mutex
	idle     compact.Map[uint64, []idleCall] // by slotOf
	requests compact.Map[reconcile.Request, *habit[Cause]]
}

type idleCall struct {
	call    Call
	expires int64
}

type habit[Cause any] struct {
	routine []Call // of its last reconcile that changed nothing
	expires int64
	renewal int64 // when the first of the proofs that it has used expires, or zero
	cause   Cause
	woken   bool
}

var seed = maphash.MakeSeed()

func slotOf(w *intercept.Write) uint64 {
	return maphash.Comparable(seed,
		[...]string{w.Host, w.Kind.Group, w.Kind.Kind, w.Key.Namespace, w.Key.Name, w.Subresource})
}

// Keep records that the write, which has this hash, changed nothing.
func (h *Habits[Cause]) Keep(w *intercept.Write, call Call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	calls := slices.DeleteFunc(h.idle.Get(slotOf(w)), func(old idleCall) bool { return old.call == call })
	if len(calls) == maxProofs {
		calls = slices.Delete(calls, 0, 1)
	}
	h.idle.Set(slotOf(w), append(calls, idleCall{call, time.Now().Add(lifetime).UnixNano()}))
}

// Break records that the write may have changed something. It forgets all calls to that object and subresource, which
// saves a hash.
func (h *Habits[Cause]) Break(w *intercept.Write) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.idle.Delete(slotOf(w))
}

// WasIdle reports whether the same call changed nothing the last time.
func (h *Habits[Cause]) WasIdle(w *intercept.Write) bool {
	h.mu.Lock()
	calls := slices.Clone(h.idle.Get(slotOf(w)))
	h.mu.Unlock()
	if len(calls) == 0 || !Skippable(w) {
		return false
	}
	call, known := CallOf(w)
	return known && slices.ContainsFunc(calls, func(idle idleCall) bool { return idle.call == call })
}

func (h *Habits[Cause]) of(request reconcile.Request) *habit[Cause] {
	if h.requests.Get(request) == nil {
		h.requests.Set(request, &habit[Cause]{})
	}
	return h.requests.Get(request)
}

// SetRoutine records the calls of a reconcile that changed nothing.
func (h *Habits[Cause]) SetRoutine(request reconcile.Request, calls []Call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.of(request)
	r.routine, r.expires = slices.Clone(calls[:min(len(calls), maxRoutine)]), time.Now().Add(lifetime).UnixNano()
}

// IsRoutine reports whether the request has made this call in a reconcile that changed nothing.
func (h *Habits[Cause]) IsRoutine(request reconcile.Request, call Call) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.requests.Get(request)
	return r != nil && slices.Contains(r.routine, call)
}

// Used records that the request has skipped a write on a proof that expires then.
func (h *Habits[Cause]) Used(request reconcile.Request, expires time.Time, cause Cause) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.of(request); r.renewal == 0 || expires.UnixNano() < r.renewal {
		r.renewal, r.cause, r.woken = expires.UnixNano(), cause, false
	}
}

// Begin reports whether a reconcile that begins now must skip nothing, because a proof that it has used has expired.
func (h *Habits[Cause]) Begin(request reconcile.Request) (renewing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.requests.Get(request)
	if renewing = r != nil && r.renewal != 0 && time.Now().UnixNano() >= r.renewal; renewing {
		r.renewal = 0
	}
	return renewing
}

// Forget is for a request whose object is gone.
func (h *Habits[Cause]) Forget(request reconcile.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests.Delete(request)
}

// Sweep releases what has expired. It returns each request that is due to skip nothing, once.
func (h *Habits[Cause]) Sweep() map[reconcile.Request]Cause {
	now, due := time.Now().UnixNano(), map[reconcile.Request]Cause{}
	h.mu.Lock()
	defer h.mu.Unlock()
	for slot, calls := range h.idle.All() {
		if !slices.ContainsFunc(calls, func(idle idleCall) bool { return now < idle.expires }) {
			h.idle.Delete(slot)
		}
	}
	for request, r := range h.requests.All() {
		if r.renewal != 0 && now >= r.renewal && !r.woken {
			due[request], r.woken = r.cause, true
		} else if r.renewal == 0 && now >= r.expires {
			h.requests.Delete(request)
		}
	}
	return due
}
