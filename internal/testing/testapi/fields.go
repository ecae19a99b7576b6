package testapi

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Spec has one field of each shape that a rule or a reference can point at.
type Spec struct {
	Value       string                `json:"value,omitempty"`
	Size        int64                 `json:"size,omitempty"`
	Flags       map[string]string     `json:"flags,omitempty"`
	SecretName  string                `json:"secretName,omitempty"`
	SecretNames []string              `json:"secretNames,omitempty"`
	Ref         *Ref                  `json:"ref,omitempty"`
	Refs        []Ref                 `json:"refs,omitempty"`
	Selector    *metav1.LabelSelector `json:"selector,omitempty"`
}

// Ref points at another object, as loosely or as exactly as a test needs.
type Ref struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Group      string `json:"group,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`

	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// Status has fields for a controller under test and for other writers.
type Status struct {
	Value              string             `json:"value,omitempty"`
	Phase              string             `json:"phase,omitempty"`
	Heartbeat          int64              `json:"heartbeat,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}
