package predicates

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// GenerationChanged passes an update that changes the generation or the content. Because it compares the content, it
// also works for ConfigMaps, Secrets, Services and other kinds that have no generation.
//
// It drops updates that change only labels, annotations or owner references, unless they increase the generation. On a
// metadata-only object whose generation does not reliably follow its content, it passes every update.
func GenerationChanged() Change {
	return newChange("GenerationChanged()", nil, func(before, after client.Object) bool {
		return object.HidesContent(after) || compare.Content.Differs(before, after) || generationMoved(before, after)
	})
}

// DesiredStateChanged passes every update except those that change only the status or noise. It also passes an update
// that clears a status that was set, as a restore from backup can do. On a metadata-only object whose generation does
// not reliably follow its content, it passes every update.
//
// If your controller acts on a status that someone else writes, use [AnythingChanged] instead.
func DesiredStateChanged() Change {
	return newChange("DesiredStateChanged()", nil, func(before, after client.Object) bool {
		return object.HidesContent(after) || compare.Desired.Differs(before, after) || generationMoved(before, after) ||
			compare.StatusWiped(before, after)
	})
}

// AnythingChanged passes every update except those that change only noise.
//
// On a metadata-only object it cannot distinguish noise from a real change, so it passes every update.
func AnythingChanged() Change {
	return newChange("AnythingChanged()", nil, func(before, after client.Object) bool {
		return object.IsMetadata(after) || compare.Substance.Differs(before, after) || generationMoved(before, after)
	})
}

// LifecycleOnly passes lifecycle events and no other update.
func LifecycleOnly() Change {
	return newChange("LifecycleOnly()", nil, func(_, _ client.Object) bool { return false })
}

// generationMoved reports whether the generation changed. It ignores the increase that a status write causes on a kind
// without a status subresource.
func generationMoved(before, after client.Object) bool {
	switch after.GetGeneration() - before.GetGeneration() {
	case 0:
		return false
	case 1:
		return !compare.RawStatus.Differs(before, after) || compare.Desired.Differs(before, after)
	}
	return true
}
