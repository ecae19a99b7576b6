package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Cluster holds the settings and the health of a whole cluster. Only the one named "cluster" counts.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterSpec   `json:"spec,omitempty"`
	Status ClusterStatus `json:"status,omitempty"`
}

// ClusterSpec is written by the cluster's administrator.
type ClusterSpec struct {
	// Flags are the feature flags of every component, as "dns.cache: on".
	Flags map[string]string `json:"flags,omitempty"`

	// Banner is the message that users see when they log in.
	Banner string `json:"banner,omitempty"`
}

// ClusterStatus is written by a monitoring agent, not by this operator.
type ClusterStatus struct {
	// Heartbeat rises each time the agent reports.
	Heartbeat int64 `json:"heartbeat,omitempty"`

	// Conditions are the agent's findings.
	//
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Cluster `json:"items"`
}
