package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Healthy is the condition that says whether a Revision's Deployment is configured and available.
const Healthy = "Healthy"

// Revision is one version of a provider, which runs as a Deployment of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Healthy,type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].reason`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="use a name of 63 bytes or fewer"
type Revision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RevisionSpec   `json:"spec"`
	Status RevisionStatus `json:"status,omitempty"`
}

// RevisionSpec says what to run.
type RevisionSpec struct {
	// Image is the provider's container image.
	//
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`

	// ConfigRef names the Config that says how to run it.
	ConfigRef Reference `json:"configRef"`

	// SecretRef names a Secret in the same namespace, whose keys become environment variables.
	SecretRef Reference `json:"secretRef"`
}

// Reference names another object.
type Reference struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// RevisionStatus is written by this operator alone.
type RevisionStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RevisionList is a list of Revisions.
//
// +kubebuilder:object:root=true
type RevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Revision `json:"items"`
}
