// Package testapi holds the custom resources that the library's own tests run against.
//
// Its three kinds share one Spec and one Status, and differ only in what changes the API server's behaviour:
// their scope, and whether status is a subresource.
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=test.quietwatch.dev
// +versionName=v1
package testapi
