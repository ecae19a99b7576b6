package predicates

import (
	"slices"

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
	kind := obj.GetObjectKind().GroupVersionKind()
	if trusted, builtIn := keepGeneration[kind.Group]; builtIn && kind.Kind != "" && !slices.Contains(trusted, kind.Kind) {
		return true
	}
	return obj.GetGeneration() <= 0
}

// keepGeneration lists, for each built-in group, the kinds whose generation moves with their content on every
// supported server. Pods do not before Kubernetes 1.33. Any other kind stays at the generation that it was created
// with, which a copy of another object's metadata can put above zero.
var keepGeneration = map[string][]string{
	"admissionregistration.k8s.io": {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apps":                         {"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
	"batch":                        {"CronJob", "Job"},
	"discovery.k8s.io":             {"EndpointSlice"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"networking.k8s.io":            {"Ingress", "IngressClass", "NetworkPolicy"},
	"policy":                       {"PodDisruptionBudget"},
	"resource.k8s.io":              {"DeviceClass", "ResourceSlice"},

	"": nil, "apiregistration.k8s.io": nil, "autoscaling": nil, "certificates.k8s.io": nil, "coordination.k8s.io": nil,
	"events.k8s.io": nil, "internal.apiserver.k8s.io": nil, "node.k8s.io": nil, "rbac.authorization.k8s.io": nil,
	"scheduling.k8s.io": nil, "storage.k8s.io": nil, "storagemigration.k8s.io": nil,
}
