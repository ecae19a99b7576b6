package builder

import (
	"fmt"
	"time"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

// Adaptive [postpones] more updates than the default does, by at most maxDelay. Every change by another writer is still
// followed by a reconcile. It needs [Instrument], and maxDelay must be at least a millisecond.
//
// The builder cannot see work outside the cluster, so report it with pacing.NoteWork.
//
// [postpones]: https://github.com/quietwatch/quietwatch/blob/main/docs/postponing.md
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

// SkipNoOpWrites [skips a write] if the API server has already shown that the same write changes nothing. A skipped
// write is no lock for effects outside the cluster. It needs [Instrument].
//
// In place of a reply, the caller gets a deep copy of the cached object, without managedFields if the cache strips
// them. If the watch is typed and your object is not, the copy may have empty values that the server would omit. With
// controller-runtime v0.23, a typed apply configuration is not filled, as it is not from a real reply.
//
// To skip a refused create or delete, a watch of the metadata is enough. A delete is sent if a cache selector might
// hide the object.
//
// A later write may return the failure of a skipped write that was sent after all. It wraps that error, so
// apierrors.IsConflict works. NotFound and AlreadyExists are not wrapped, because they are about another object.
//
// [skips a write]: https://github.com/quietwatch/quietwatch/blob/main/docs/writes.md#skipnoopwrites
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
