package object

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HidesContent reports whether obj's content could have changed without any visible change in obj.
func HidesContent(obj client.Object) bool {
	if !IsMetadata(obj) {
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
