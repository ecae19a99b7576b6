package engine

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

const (
	// Some echoes never come: the write changed nothing, or the cache leaves its object out.
	sweepAfter = 5 * time.Minute
	sweepAt    = 256
)

// ledger holds the writes whose echo one watch has yet to see.
type ledger struct {
	cached func(client.ObjectKey) (version string, found bool)
	wake   func(reconcile.Request, client.ObjectKey)
	// explaining keeps what each write asked for.
	explaining bool

	mu        sync.Mutex
	flying    []*entry
	byKey     map[client.ObjectKey][]*entry
	unchecked map[reconcile.Request]sets.Set[*entry] // written since the request's last run began
	nextSweep int
}

// entry is one write. Its fields are final once done is closed.
type entry struct {
	Request reconcile.Request

	asked     *intent
	key       client.ObjectKey
	version   string // of the reply; if uncertain, a version that the write came after
	uncertain bool   // it failed, and may have taken effect
	overtaken bool
	seen      map[client.ObjectKey]string // events that came while it was in flight
	returned  time.Time
	done      chan struct{}
}

// newLedger takes a look into the watch's cache, which must not block, and a way to enqueue. Without
// explaining, [pendingWrites.Explain] is always false.
func newLedger(
	cached func(client.ObjectKey) (string, bool), wake func(reconcile.Request, client.ObjectKey), explaining bool,
) *ledger {
	return &ledger{
		cached: cached, wake: wake, explaining: explaining, nextSweep: sweepAt,
		byKey: map[client.ObjectKey][]*entry{}, unchecked: map[reconcile.Request]sets.Set[*entry]{},
	}
}

// Writing records a write before it is sent, since its echo may come before its reply.
func (l *ledger) Writing(request reconcile.Request, w *intercept.Write) (done func(intercept.Reply)) {
	e := &entry{Request: request, key: w.Key, done: make(chan struct{})}
	if l.explaining {
		e.asked = newIntent(w)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flying = append(l.flying, e)
	return func(reply intercept.Reply) { l.finish(e, w, reply) }
}

func (l *ledger) finish(e *entry, w *intercept.Write, reply intercept.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer close(e.done)
	l.flying = slices.DeleteFunc(l.flying, func(other *entry) bool { return other == e })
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
	if slices.ContainsFunc(l.byKey[e.key], func(other *entry) bool {
		return other.Request == e.Request && other.version == e.version && other.uncertain == e.uncertain && !e.overtaken
	}) {
		return
	}
	l.byKey[e.key] = append(l.byKey[e.key], e)
	if l.unchecked[e.Request] == nil {
		l.unchecked[e.Request] = sets.New[*entry]()
	}
	l.unchecked[e.Request].Insert(e)
	l.sweep()
}

// RunBegins marks the request's writes that the cache does not hold yet. Call it before the run reads.
func (l *ledger) RunBegins(request reconcile.Request) {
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
func (l *ledger) Event(obj client.Object) (pending pendingWrites) {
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
			pending = append(pending, e)
		}
	}
	l.remove(key, func(e *entry) bool {
		if !e.reachedBy(version) {
			return false
		}
		if e.overtaken {
			l.wake(e.Request, e.key)
		}
		pending = append(pending, e)
		return true
	})
	return pending
}

func (l *ledger) remove(key client.ObjectKey, finished func(*entry) bool) {
	l.byKey[key] = slices.DeleteFunc(l.byKey[key], func(e *entry) bool {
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
func (l *ledger) sweep() {
	if len(l.byKey) < l.nextSweep {
		return
	}
	for key := range l.byKey {
		l.remove(key, func(e *entry) bool {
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
func (e *entry) reachedBy(version string) bool {
	order, err := resourceversion.CompareResourceVersion(version, e.version)
	return err != nil || order > 0 || order == 0 && !e.uncertain
}

// heldAt reports whether an object at this version is sure to include the write.
func (e *entry) heldAt(version string) bool {
	order, err := resourceversion.CompareResourceVersion(version, e.version)
	return !e.uncertain && (version == e.version || err == nil && order > 0)
}
