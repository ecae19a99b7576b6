package engine

import (
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

const (
	// maxWait is how long after a write's reply its request waits for the event.
	maxWait = 5 * time.Second
	// lateWindow is how long a write that got no answer may still take effect. No write is forgotten before that.
	lateWindow = intercept.LateWindow
	// orphanLifetime is how long a write is kept if the written object is not cached, or the For object is gone.
	orphanLifetime = time.Hour
)

// outcome is how a write ended, as far as its watch is concerned.
type outcome int

const (
	stored     outcome = iota // the object now has the write's version
	deleted                   // the object is gone or terminating; the version is the one cached before
	conflicted                // someone else had moved the object past the write's version
	unanswered                // the write may have taken effect, or may still do so
)

// write is a write that has returned, but whose event one watch has not delivered yet.
type write struct {
	outcome outcome
	version string
	uid     types.UID
	replied time.Time
	writer  postpone.Writer
	intent  *intent // nil if the reconciler may not have seen the reply, or the write is old

	awaited   bool // its event will come, and is worth waiting for
	outside   bool // it left the object outside the cache's selectors
	stale     bool // a later reconcile began without it
	untilGone bool // it removed the last finalizer, so the object was terminating already
	obsolete  bool // the last sweep found no reason to keep it

	// A conflict wakes its request once the reconcile has ended without a retry, and a newer version has come.
	runEnded, superseded bool
	// doubts counts the events that either this unanswered write or an answered write may have caused.
	doubts atomic.Int32
}

// sighting is what an event means for a write.
type sighting struct {
	done bool // the write needs no more attention
	own  bool // the event has exactly the write's version
	wake bool // the request must be woken regardless of the rule
}

func (w *write) sees(e *informerEvent) sighting {
	order, sameObject := object.OrderOf(e.object.GetResourceVersion(), w.version), e.object.GetUID() == w.uid
	gone := e.kind == journal.Delete
	switch w.outcome {
	case stored:
		switch {
		case order == object.Same:
			return sighting{done: true, own: !gone, wake: w.stale}
		case order == object.Newer, e.tombstone && sameObject: // A relist has jumped past the write.
			return sighting{done: true, wake: true}
		case order == object.Unordered:
			return sighting{done: gone, wake: true}
		case gone && sameObject && w.outside: // An earlier write has taken the object out of the cache already.
			w.awaited = false
		}
	case deleted:
		replaced := w.uid != "" && !sameObject
		if e.tombstone && sameObject ||
			order != object.Older && (gone || replaced || !w.untilGone && object.Terminating(e.object)) {
			return sighting{done: true, wake: w.stale}
		}
	case conflicted:
		if w.superseded = w.superseded || gone || order == object.Newer || order == object.Unordered; w.superseded {
			return sighting{done: w.runEnded, wake: w.runEnded}
		}
	case unanswered:
		// After the window, one more event wakes the request: the write may have succeeded while the watch was down.
		return sighting{done: time.Since(w.replied) > lateWindow}
	}
	return sighting{}
}

// outstanding reports whether an event for the write is still to come, based on the cached object. If no object is
// cached, that event would be a create. It matters only after a stale reconcile, because a predicate may drop it.
func (w *write) outstanding(cached client.Object) bool {
	if cached == nil {
		return w.stale && !w.outside && (w.outcome == stored || w.outcome == unanswered)
	}
	switch order := object.OrderOf(cached.GetResourceVersion(), w.version); w.outcome {
	case stored:
		return order == object.Older
	case deleted:
		return cached.GetUID() == w.uid && (w.untilGone || !object.Terminating(cached))
	case conflicted:
		return order == object.Older || order == object.Same
	}
	return true
}
