package settle

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Stall keeps the events of a kind from the operator, until Resume. Settling does not wait for them meanwhile.
func (t *Tracker) Stall(kind schema.GroupKind) { t.notify(func() { t.stalled = kind }) }

// Resume delivers the events that Stall has kept back.
func (t *Tracker) Resume() { t.Stall(schema.GroupKind{}) }

// Caches reports whether the operator has an informer for the kind.
func (t *Tracker) Caches(kind schema.GroupKind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.informers, func(i *informer) bool { return !i.standIn && i.gvk.GroupKind() == kind })
}

func (i *informer) isStalled() bool {
	return !i.standIn && !i.tracker.stalled.Empty() && i.tracker.stalled == i.gvk.GroupKind()
}

// awaitResumed fails only if the context ends.
func (i *informer) awaitResumed(ctx context.Context) error {
	_ = i.tracker.await(ctx, func() string {
		if i.isStalled() {
			return "its events are kept back"
		}
		return ""
	})
	return ctx.Err()
}
