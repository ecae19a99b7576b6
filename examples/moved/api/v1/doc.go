// Package v1 is the API of the moved example.
//
// +kubebuilder:object:generate=true
// +groupName=moved.quietwatch.dev
package v1
