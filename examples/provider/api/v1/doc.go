// Package v1 is the API of the provider example.
//
// +kubebuilder:object:generate=true
// +groupName=provider.quietwatch.dev
package v1
