package v1

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Bucket is one bucket in the cloud.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Synced,type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].reason`
// +kubebuilder:printcolumn:name=ID,type=string,JSONPath=`.status.id`
type Bucket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BucketSpec   `json:"spec,omitempty"`
	Status BucketStatus `json:"status,omitempty"`
}

// BucketSpec says how the bucket is set up.
type BucketSpec struct {
	// Versioning keeps the earlier versions of each file.
	Versioning bool `json:"versioning,omitempty"`
}

// BucketStatus is written by this operator alone.
type BucketStatus struct {
	// ID is the bucket's id in the cloud.
	ID string `json:"id,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ID is the bucket's id in the cloud, or "" while there is none. The annotation has it first, but can be removed.
func (b *Bucket) ID() string {
	return cmp.Or(strings.TrimSpace(b.Annotations["quietwatch.dev/external-name"]), b.Status.ID)
}

// GetConditions implements external.Object.
func (b *Bucket) GetConditions() []metav1.Condition { return b.Status.Conditions }

// SetConditions implements external.Object.
func (b *Bucket) SetConditions(conditions []metav1.Condition) { b.Status.Conditions = conditions }

// BucketList is a list of Buckets.
//
// +kubebuilder:object:root=true
type BucketList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Bucket `json:"items"`
}
