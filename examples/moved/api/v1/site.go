package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Site is a web site: a Deployment that scales, with its Service, its page and its account.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SiteSpec   `json:"spec"`
	Status SiteStatus `json:"status,omitempty"`
}

// SiteSpec is what a Site should serve.
type SiteSpec struct {
	// Image is the web server's.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`
	// Page is the content of index.html.
	Page string `json:"page,omitempty"`
}

// Phase is how far a Site has come.
type Phase string

// The phases, in their order.
const (
	Pending      Phase = "Pending"
	Provisioning Phase = "Provisioning"
	Serving      Phase = "Serving"
)

// SiteStatus is what the operator has observed.
type SiteStatus struct {
	Phase              Phase `json:"phase,omitempty"`
	ReadyPods          int32 `json:"readyPods,omitempty"`
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// SiteList is a list of Sites.
//
// +kubebuilder:object:root=true
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Site `json:"items"`
}
