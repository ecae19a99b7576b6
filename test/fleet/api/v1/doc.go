// Package v1 is the API of the fleet example.
//
// +kubebuilder:object:generate=true
// +groupName=fleet.quietwatch.dev
package v1
