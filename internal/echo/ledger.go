// Package echo matches a controller's writes with the watch events that they cause, their echoes.
//
// A rule may drop an echo only if no run has acted on the state before it. Otherwise run 1 writes "down", run 2
// reads a stale "ready", wants "ready" and writes nothing, and nobody looks again. Such a write is overtaken,
// and its echo wakes its request whatever the rule.
package echo

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/instrument"
)

const (
	// Some echoes never come: the write changed nothing, or the cache leaves its object out.
	sweepAfter = 5 * time.Minute
	sweepAt    = 256
)

// Ledger holds the writes whose echo one watch has yet to see.
type Ledger struct {
	cached func(client.ObjectKey) (version string, found bool)
	wake   func(reconcile.Request, client.ObjectKey)
	// explaining keeps what each write asked for.
	explaining bool

	mu        sync.Mutex
	flying    []*Entry
	byKey     map[client.ObjectKey][]*Entry
	unchecked map[reconcile.Request]sets.Set[*Entry] // written since the request's last run began
	nextSweep int
}

// Entry is one write. Its fields are final once done is closed.
type Entry struct {
	Request reconcile.Request

	asked     *request
	key       client.ObjectKey
	version   string // of the reply; if uncertain, a version that the write came after
	uncertain bool   // it failed, and may have taken effect
	overtaken bool
	seen      map[client.ObjectKey]string // events that came while it was in flight
	returned  time.Time
	done      chan struct{}
}

// NewLedger takes a look into the watch's cache, which must not block, and a way to enqueue. Without
// explaining, [Suspects.Explain] is always false.
func NewLedger(
	cached func(client.ObjectKey) (string, bool), wake func(reconcile.Request, client.ObjectKey), explaining bool,
) *Ledger {
	return &Ledger{
		cached: cached, wake: wake, explaining: explaining, nextSweep: sweepAt,
		byKey: map[client.ObjectKey][]*Entry{}, unchecked: map[reconcile.Request]sets.Set[*Entry]{},
	}
}

// Writing records a write before it is sent, since its echo may come before its reply.
func (l *Ledger) Writing(request reconcile.Request, w *instrument.Write) (done func(instrument.Reply)) {
	e := &Entry{Request: request, key: w.Key, done: make(chan struct{})}
	if l.explaining {
		e.asked = newRequest(w)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flying = append(l.flying, e)
	return func(reply instrument.Reply) { l.finish(e, w, reply) }
}

func (l *Ledger) finish(e *Entry, w *instrument.Write, reply instrument.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer close(e.done)
	l.flying = slices.DeleteFunc(l.flying, func(other *Entry) bool { return other == e })
	if reply.Refused() || reply.Key.Name == "" || reply.Err == nil && reply.Version == w.Version {
		return
	}
	e.key, e.version, e.returned = reply.Key, reply.Version, time.Now()
	if e.uncertain = reply.Err != nil; e.uncertain {
		e.version = w.Version
	}
	seen, arrived := e.seen[e.key]
	if e.seen = nil; arrived && !e.uncertain && e.reachedBy(seen) {
		if e.overtaken {
			l.wake(e.Request, e.key)
		}
		return
	}
	// A request that repeats a write with no effect would otherwise pile up entries.
	if slices.ContainsFunc(l.byKey[e.key], func(other *Entry) bool {
		return other.Request == e.Request && other.version == e.version && other.uncertain == e.uncertain && !e.overtaken
	}) {
		return
	}
	l.byKey[e.key] = append(l.byKey[e.key], e)
	if l.unchecked[e.Request] == nil {
		l.unchecked[e.Request] = sets.New[*Entry]()
	}
	l.unchecked[e.Request].Insert(e)
	l.sweep()
}

// RunBegins marks the request's writes that the cache does not hold yet. Call it before the run reads.
func (l *Ledger) RunBegins(request reconcile.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.flying {
		e.overtaken = e.overtaken || e.Request == request
	}
	for e := range l.unchecked[request] {
		version, found := l.cached(e.key)
		e.overtaken = e.overtaken || !found || !e.heldAt(version)
	}
	delete(l.unchecked, request)
}

// Event wakes the requests whose overtaken writes have now arrived. It returns the writes that may have
// caused the event.
func (l *Ledger) Event(obj client.Object) (suspects Suspects) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.flying)+len(l.byKey) == 0 {
		return nil
	}
	key, version := client.ObjectKeyFromObject(obj), obj.GetResourceVersion()
	for _, e := range l.flying {
		if e.key.Name == "" || e.key.Name == key.Name {
			if e.seen == nil {
				e.seen = map[client.ObjectKey]string{}
			}
			e.seen[key] = version
			suspects = append(suspects, e)
		}
	}
	l.remove(key, func(e *Entry) bool {
		if !e.reachedBy(version) {
			return false
		}
		if e.overtaken {
			l.wake(e.Request, e.key)
		}
		suspects = append(suspects, e)
		return true
	})
	return suspects
}

func (l *Ledger) remove(key client.ObjectKey, finished func(*Entry) bool) {
	l.byKey[key] = slices.DeleteFunc(l.byKey[key], func(e *Entry) bool {
		if !finished(e) {
			return false
		}
		if len(l.unchecked[e.Request].Delete(e)) == 0 {
			delete(l.unchecked, e.Request)
		}
		return true
	})
	if len(l.byKey[key]) == 0 {
		delete(l.byKey, key)
	}
}

// sweep forgets old writes, unless the cache shows that their echo is still to come.
func (l *Ledger) sweep() {
	if len(l.byKey) < l.nextSweep {
		return
	}
	for key := range l.byKey {
		l.remove(key, func(e *Entry) bool {
			if time.Since(e.returned) < sweepAfter {
				return false
			}
			version, found := l.cached(key)
			return !found || !e.overtaken && e.heldAt(version)
		})
	}
	l.nextSweep = max(sweepAt, 2*len(l.byKey))
}

// reachedBy reports whether an object at this version includes the write, or whether that cannot be told.
func (e *Entry) reachedBy(version string) bool {
	order, err := resourceversion.CompareResourceVersion(version, e.version)
	return err != nil || order > 0 || order == 0 && !e.uncertain
}

// heldAt reports whether an object at this version is sure to include the write.
func (e *Entry) heldAt(version string) bool {
	order, err := resourceversion.CompareResourceVersion(version, e.version)
	return !e.uncertain && (version == e.version || err == nil && order > 0)
}
