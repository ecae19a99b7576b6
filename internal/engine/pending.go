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
	// lateWindow is how long a write that got no answer may still take effect. No write is forgotten before that.
	lateWindow = intercept.LateWindow
	// orphanLifetime is how long a write is kept if the written object is not cached, or the For object is gone.
	orphanLifetime = time.Hour
)

// pending is a write that has returned, but whose event one watch has not delivered yet.
type pending struct {
	outcome outcome
	version string // for a delete or a conflict, the one from before
	removal removal
	uid     types.UID
	replied time.Time
	writer  postpone.Writer
	intent  *intent // nil if the reconciler may not have seen the reply, or the write is old

	awaited  bool // no reconcile has begun since
	outside  bool // it left the object outside the cache's selectors
	stale    bool // a later reconcile began without it
	obsolete bool // the last sweep found no reason to keep it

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

func (p *pending) sees(e *informerEvent) sighting {
	order, sameObject := object.OrderOf(e.object.GetResourceVersion(), p.version), e.object.GetUID() == p.uid
	gone := e.kind == journal.Delete
	switch p.outcome {
	case stored:
		switch {
		case order == object.Same:
			return sighting{done: true, own: !gone, wake: p.stale}
		case order == object.Newer, e.tombstone && sameObject: // A relist has jumped past the write.
			return sighting{done: true, wake: true}
		case order == object.Unordered:
			return sighting{done: gone, wake: true}
		}
	case deleted:
		if e.tombstone && sameObject || order != object.Older && (gone || p.removal.shownIn(e.object, p.uid)) {
			return sighting{done: true, wake: p.stale}
		}
	case conflicted:
		if p.superseded = p.superseded || gone || order == object.Newer || order == object.Unordered; p.superseded {
			return sighting{done: p.runEnded, wake: p.runEnded}
		}
	case unanswered:
		// After the window, one more event wakes the request: the write may have succeeded while the watch was down.
		return sighting{done: time.Since(p.replied) > lateWindow}
	}
	return sighting{}
}

// shownIn reports whether a cache that holds this object, which may be nil, is known to show the write.
func (p *pending) shownIn(cached client.Object) bool {
	switch order := object.OrderOf(object.Version(cached), p.version); p.outcome {
	case stored:
		return order == object.Same || order == object.Newer || cached == nil && p.outside
	case deleted:
		return p.removal.shownIn(cached, p.uid)
	}
	return false
}

// outstanding reports whether an event for the write is still to come, based on the cached object. If no object is
// cached, that event would be a create. It matters only after a stale reconcile, because a predicate may drop it.
func (p *pending) outstanding(cached client.Object) bool {
	if cached == nil {
		return p.stale && !p.outside && (p.outcome == stored || p.outcome == unanswered)
	}
	switch order := object.OrderOf(cached.GetResourceVersion(), p.version); p.outcome {
	case stored:
		return order == object.Older
	case deleted:
		return cached.GetUID() == p.uid && !p.removal.shownBy(cached)
	case conflicted:
		return order == object.Older || order == object.Same
	}
	return true
}
