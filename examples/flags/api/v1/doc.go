// Package v1 is the API of the flags example.
//
// +kubebuilder:object:generate=true
// +groupName=flags.quietwatch.dev
package v1
