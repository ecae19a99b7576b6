package engine

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// OwnWrites says which events of a request's own writes a watch drops.
type OwnWrites int

// The choices of OwnWrites.
const (
	HearOwnWrites OwnWrites = iota
	IgnoreOwnStatus
	IgnoreOwnWrites
)

// ownWritesOf returns the combined OwnWrites setting of the controller's watches on a kind.
func (c *Controller) ownWritesOf(kind schema.GroupKind) (most OwnWrites) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.declared {
		if w.Kind.GroupKind() == kind {
			if w.OwnWrites == IgnoreOwnStatus {
				return IgnoreOwnStatus
			}
			most = max(most, w.OwnWrites)
		}
	}
	return most
}

// droppable reports whether the event may be dropped if it comes from an own write. For a create, before is nil.
func (o OwnWrites) droppable(before, after client.Object) bool {
	switch {
	case o == HearOwnWrites || before == nil:
		return o == IgnoreOwnWrites
	case object.IsLifecycle(before, after) || object.FinalizersDiffer(before, after):
		return false
	}
	return o == IgnoreOwnWrites || !object.IsMetadata(after) && !compare.Desired.Differs(before, after)
}
