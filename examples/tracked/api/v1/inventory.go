package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Ready is the condition that says whether an Inventory's ConfigMap is up to date.
const Ready = "Ready"

// Inventory describes Secrets and ConfigMaps of its namespace, in a ConfigMap of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
type Inventory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   InventorySpec   `json:"spec"`
	Status InventoryStatus `json:"status,omitempty"`
}

// InventorySpec says what to describe.
type InventorySpec struct {
	Secrets    Sources `json:"secrets,omitempty"`
	ConfigMaps Sources `json:"configMaps,omitempty"`
}

// Sources finds objects of one kind. One that is both named and selected counts once.
type Sources struct {
	// Names finds objects by name. One that does not exist is shown as missing.
	//
	// +listType=set
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	Names []string `json:"names,omitempty"`

	// Selector finds objects by label. Left out, it finds none; empty, it finds all.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// InventoryStatus is written by this operator alone.
type InventoryStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// InventoryList is a list of Inventories.
//
// +kubebuilder:object:root=true
type InventoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Inventory `json:"items"`
}
