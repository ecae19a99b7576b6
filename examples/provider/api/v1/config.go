package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Config says how to run a provider. Revisions in any namespace may share one.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
type Config struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ConfigSpec `json:"spec"`
}

// ConfigSpec holds the settings that go into each Deployment.
type ConfigSpec struct {
	// Replicas is how many Pods each Revision runs.
	//
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`

	// Args are the provider's command-line arguments.
	Args []string `json:"args,omitempty"`
}

// ConfigList is a list of Configs.
//
// +kubebuilder:object:root=true
type ConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Config `json:"items"`
}
