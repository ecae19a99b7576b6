// Package v1 is the API of the tracked example.
//
// +kubebuilder:object:generate=true
// +groupName=tracked.quietwatch.dev
package v1
