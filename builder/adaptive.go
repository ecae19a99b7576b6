package builder

import (
	"fmt"
	"time"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

// Adaptive postpones more updates than the default does, by at most maxDelay. It covers every update of a watch that
// has neither [When] nor [Loud], and of a tracked read, but never a change of the For object outside its metadata and
// status. It needs [Instrument], and maxDelay must be at least a millisecond.
//
// Every change by another writer is still followed by a reconcile. An update waits only if all its paths have changed
// before in that object, and the reconciles that followed did no work. Pacing and the wait for the reconciler's own
// writes can add to the delay. docs/postponing.md has the rules.
//
// The builder cannot see work outside the cluster, so report it with pacing.NoteWork. Together with
// [Builder.ObserveOnly], Adaptive postpones nothing.
func (b *Builder) Adaptive(maxDelay time.Duration) *Builder {
	switch {
	case maxDelay < time.Millisecond:
		return b.fail(fmt.Sprintf("Adaptive is given a maxDelay of %s, which is below a millisecond "+
			"(give it a unit, as in time.Minute)", maxDelay))
	case b.maxDelay > 0:
		return b.fail("Adaptive is called twice (remove one of the calls)")
	}
	b.maxDelay = maxDelay
	return b
}

// SkipNoOpWrites skips a write if the API server has already shown that the same write changes nothing. It never
// guesses, so it also works with defaults, webhooks and server-side apply. It needs [Instrument].
//
// An update, patch or apply of an object or its status is skipped when all of these are true:
//
//  1. Within the last eight to ten minutes, the same call with the same body and options returned an unchanged
//     resourceVersion. This time limit lets a new webhook or default take effect.
//  2. That reply was equal to the cached object, except for managedFields. So a cache transform that strips data turns
//     skipping off for that kind.
//  3. This controller watches or tracks full objects of the kind, in that API version, and its informer still holds
//     that resourceVersion. The caller's object has the same resourceVersion, or none.
//  4. No other write to the object through the manager's client is in flight, is unanswered, or has returned another
//     resourceVersion. This includes writes from other controllers and with other contexts.
//
// In place of a reply, the caller gets a deep copy of the cached object, without managedFields if the cache strips
// them. If the watch is typed and your object is not, the copy may have empty values that the server would omit. The
// client of controller-runtime v0.23 does not copy the reply into a typed apply configuration, and with that client a
// skipped write does not either. A create that was refused as AlreadyExists, and a delete that was refused as NotFound,
// are skipped too while the cache agrees, and return the same error. Dry runs, writes to other subresources, and
// patches with an optimistic lock or a JSON test operation are always sent.
//
// The cache may be stale. So before a write that may change something is sent, the writes that the reconcile has
// skipped are sent after all. If one of them fails, the reconcile's later writes return that error. A skipped Update is
// still no lock for effects outside the cluster. The request is woken regardless of the rule when someone else changes
// the object of a skipped write, and once when that write's proof expires.
func (b *Builder) SkipNoOpWrites() *Builder {
	b.skipNoOps = true
	return b
}

func (b *Builder) planSavings(p *plan) {
	use := func(feature, description string) {
		if p.extras = append(p.extras, feature+": "+description); intercept.Of(b.mgr) == nil {
			p.fail(needsInstrument(feature))
		}
	}
	if b.maxDelay > 0 && b.observeOnly {
		use("Adaptive", "postpones nothing beside ObserveOnly")
	} else if b.maxDelay > 0 {
		use("Adaptive", fmt.Sprintf("postpones repeats by up to %s", b.maxDelay))
	}
	if b.skipNoOps {
		use("SkipNoOpWrites", "skips writes that the API server has shown to change nothing")
	}
	if b.observeOnly {
		use("ObserveOnly", "the rules are judged, and drop nothing")
	}
}
