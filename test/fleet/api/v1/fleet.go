package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Fleet is the one object that all of the demo's controllers share.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Fleet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   FleetSpec   `json:"spec,omitempty"`
	Status FleetStatus `json:"status,omitempty"`
}

// FleetSpec holds one flag for each controller.
type FleetSpec struct {
	Flags map[string]string `json:"flags,omitempty"`
}

// FleetStatus is shared by the controllers and a writer of heartbeats.
type FleetStatus struct {
	// Applied holds each flag as its controller last saw it.
	Applied map[string]string `json:"applied,omitempty"`

	// Heartbeat concerns no controller.
	Heartbeat int64 `json:"heartbeat,omitempty"`
}

// FleetList is a list of Fleets.
//
// +kubebuilder:object:root=true
type FleetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Fleet `json:"items"`
}
