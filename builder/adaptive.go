package builder

import (
	"fmt"
	"time"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

// Adaptive makes the controller quiet with no rule written. Every event that controller-runtime's builder would deliver
// is followed by a reconcile, and postponing adds at most maxDelay. So a reconciler that works there works here. Pacing
// and the wait for the reconciler's own writes come on top. It needs [Instrument].
//
// A watch with no [When] drops nothing. That includes For and tracked reads. But if all the paths that an update
// changed have changed before, and the reconcile that followed did no work, the update is a repeat. Repeats share one
// reconcile for each interval. That interval is a tenth of the time for which the path has been repeating, and at most
// maxDelay. Any other event runs at once, and so does the next change of a path after twice maxDelay without one.
//
// Work is a write through the manager's client that changed more than noise, an error, a panic or pacing.Waiting. It
// makes the request forget all its paths. Work outside the cluster cannot be seen. If that must not be delayed, give
// the watch [When] or [Loud], or use reads.Select: those are never postponed.
//
// Beside [Builder.ObserveOnly], it postpones nothing, and only stated rules are judged.
func (b *Builder) Adaptive(maxDelay time.Duration) *Builder {
	switch {
	case maxDelay <= 0:
		return b.fail(fmt.Sprintf("Adaptive is given a maxDelay of %s (it must be above zero, such as time.Minute)",
			maxDelay))
	case b.maxDelay > 0:
		return b.fail("Adaptive is called twice (keep one)")
	}
	b.maxDelay = maxDelay
	return b
}

// SkipNoOpWrites leaves out the writes that the API server has already shown to change nothing. It never guesses, so it
// works through defaults, webhooks and server-side apply. It needs [Instrument].
//
// An update, patch or apply, of an object or its status, is skipped when all of these hold:
//
//  1. The same call, with the same body and options, was answered with an unchanged resourceVersion within the last
//     eight to ten minutes. The expiry lets a new webhook or default take effect.
//  2. That reply equalled the cached object, managedFields aside. So a cache transform that strips data turns skipping
//     off for that kind.
//  3. This controller watches or tracks the kind in full, in that API version, and its informer still holds that
//     resourceVersion. The caller's object carries that one, or none.
//  4. No write to the object through the manager's client, from any controller or context, is in flight, is unanswered,
//     or has returned another version.
//
// The caller gets a deep copy of the cached object as the reply, without managedFields if the cache strips them. If the
// watch is typed and your object is not, the copy may have empty values that the server leaves out. The
// client of controller-runtime v0.23 gives a typed apply configuration no reply, and then a skip gives none either.
// Creates, deletes, dry runs, other subresources, and patches with an optimistic lock or a JSON test are always sent.
// What is remembered is a hash, not a body.
//
// The cache may be behind, so a skipped Update is no lock: it does not prove that the object is still as you read it.
// If the next change of the object is someone else's and is more than one of its status, or if the object is deleted,
// the request wakes whatever the rule.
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
	if b.maxDelay > 0 && b.maxDelay < time.Millisecond {
		p.warn("Adaptive is given a maxDelay of %s, so it postpones almost nothing. Check the unit", b.maxDelay)
	}
	if b.skipNoOps {
		use("SkipNoOpWrites", "skips writes that the API server has shown to change nothing")
	}
	if b.observeOnly {
		use("ObserveOnly", "the rules are judged, and drop nothing")
	}
}
