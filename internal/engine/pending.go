package engine

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/harness"
)

// pendingWrites are writes that may have caused an event. Some may not have returned yet.
type pendingWrites []*entry

// Then calls f once all the writes have returned: at once if they have, and else on another goroutine.
func (s pendingWrites) Then(ctx context.Context, f func()) {
	flying := slices.ContainsFunc(s, func(e *entry) bool {
		select {
		case <-e.done:
			return false
		default:
			return true
		}
	})
	if !flying {
		f()
		return
	}
	done := harness.Busy(ctx, "an event waits for a write to return")
	go func() {
		defer done()
		for _, e := range s {
			<-e.done
		}
		f()
	}()
}

// MayHaveMade reports whether one of the writes left, or may have left, obj as it is. Call it within Then.
func (s pendingWrites) MayHaveMade(obj client.Object) bool {
	return slices.ContainsFunc(s, func(e *entry) bool { return e.uncertain || e.made(obj) })
}

func (e *entry) made(obj client.Object) bool {
	return !e.uncertain && e.version != "" && e.version == obj.GetResourceVersion() &&
		e.key == client.ObjectKeyFromObject(obj)
}

// Of returns the writes of one request.
func (s pendingWrites) Of(request reconcile.Request) pendingWrites {
	return slices.DeleteFunc(slices.Clone(s), func(e *entry) bool { return e.Request != request })
}

// Explain reports whether one of the writes is known to be all that an event shows. Before is nil for a create.
// Blind says that the event does not show all of the object. Call it within Then.
func (s pendingWrites) Explain(before, after client.Object, blind bool) bool {
	return slices.ContainsFunc(s, func(e *entry) bool {
		return e.asked != nil && e.made(after) && e.asked.explains(before, after, blind)
	})
}
