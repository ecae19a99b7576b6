package predicates

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// GenerationChanged passes an update of the generation or of the content, so it also hears ConfigMaps,
// Secrets, Services and the other kinds that keep no generation.
//
// It drops updates of labels, annotations and owner references. On a metadata-only object with no generation
// to trust, it passes every update.
func GenerationChanged() Change {
	return newChange("GenerationChanged()", nil, func(before, after client.Object) bool {
		return blind(after) || compare.Content.Differs(before, after) || generationMoved(before, after)
	})
}

// DesiredStateChanged drops updates of status alone, and noise. It passes the rest, and a status that was
// set and becomes empty, as after a restore.
//
// A controller that acts on a status that someone else writes needs [AnythingChanged].
func DesiredStateChanged() Change {
	return newChange("DesiredStateChanged()", nil, func(before, after client.Object) bool {
		return blind(after) || compare.Desired.Differs(before, after) || generationMoved(before, after) ||
			compare.StatusEmpty(after) && !compare.StatusEmpty(before)
	})
}

// AnythingChanged drops noise only.
//
// On a metadata-only object it cannot tell noise from a change, and passes every update.
func AnythingChanged() Change {
	return newChange("AnythingChanged()", nil, func(before, after client.Object) bool {
		return object.IsMetadata(after) || compare.Substance.Differs(before, after) || generationMoved(before, after)
	})
}

// LifecycleOnly passes lifecycle events and no other update.
func LifecycleOnly() Change {
	return newChange("LifecycleOnly()", nil, func(_, _ client.Object) bool { return false })
}

// generationMoved discounts the step that a status write causes where there is no status subresource.
func generationMoved(before, after client.Object) bool {
	switch after.GetGeneration() - before.GetGeneration() {
	case 0:
		return false
	case 1:
		return !compare.RawStatus.Differs(before, after) || compare.Desired.Differs(before, after)
	}
	return true
}

// blind reports whether obj's content could have changed with nothing to show for it.
func blind(obj client.Object) bool {
	if !object.IsMetadata(obj) {
		return false
	}
	// Most kinds of these groups stay at the generation that they were created with, which a copy of another
	// object's metadata can put above zero.
	switch kind := obj.GetObjectKind().GroupVersionKind(); kind.Group {
	case "":
		return obj.GetGeneration() <= 0 || kind.Kind != "" // Pods too, before Kubernetes 1.33.
	case "autoscaling", "certificates.k8s.io", "coordination.k8s.io", "events.k8s.io", "node.k8s.io",
		"rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io":
		return true
	}
	return obj.GetGeneration() <= 0
}
