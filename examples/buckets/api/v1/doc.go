// Package v1 is the API of the buckets example.
//
// +kubebuilder:object:generate=true
// +groupName=buckets.quietwatch.dev
package v1
