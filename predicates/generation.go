package predicates

import (
	"slices"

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
		return blind(after) || compare.Content.Differs(before, after) || generationMoved(before, after)
	})
}

// DesiredStateChanged passes every update except those that change only the status or noise. It also passes an update
// that clears a status that was set, as a restore from backup can do. On a metadata-only object whose generation does
// not reliably follow its content, it passes every update.
//
// If your controller acts on a status that someone else writes, use [AnythingChanged] instead.
func DesiredStateChanged() Change {
	return newChange("DesiredStateChanged()", nil, func(before, after client.Object) bool {
		return blind(after) || compare.Desired.Differs(before, after) || generationMoved(before, after) ||
			compare.StatusEmpty(after) && !compare.StatusEmpty(before)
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

// blind reports whether obj's content could have changed without any visible change in obj.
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

// keepGeneration lists, for each built-in group, the kinds whose generation follows their content on every supported
// server. For Pods, this is not true before Kubernetes 1.33. Any other kind keeps the generation that it was created
// with, which can be above zero if its metadata was copied from another object.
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
