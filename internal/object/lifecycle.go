package object

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// OwnPrefix begins the names of this library's annotations and finalizers, and of the conditions that hold its records.
const OwnPrefix = "quietwatch.dev/"

// IsOwnName reports whether a name begins with OwnPrefix.
func IsOwnName(name string) bool { return strings.HasPrefix(name, OwnPrefix) }

// OwnAnnotations selects this library's annotations. A change to one wakes the controller regardless of the rule.
var OwnAnnotations = NewKeys(OwnPrefix + "*")

// IsResync reports whether an update only repeats the object.
func IsResync(before, after client.Object) bool {
	version := after.GetResourceVersion()
	return version != "" && version == before.GetResourceVersion() && !compare.Everything.Differs(before, after)
}

// IsLifecycle reports whether an update is a lifecycle event for a reason other than its finalizers.
func IsLifecycle(before, after client.Object) bool {
	return before.GetUID() != after.GetUID() || Terminating(before) != Terminating(after) ||
		OwnAnnotations.AnnotationsDiffer(before, after) || IsResync(before, after)
}

// FinalizersDiffer reports whether the finalizers changed.
func FinalizersDiffer(before, after client.Object) bool {
	if _, ok := after.(runtime.Unstructured); ok {
		return !compare.Equal(metadataField(before, "finalizers"), metadataField(after, "finalizers"))
	}
	return !slices.Equal(before.GetFinalizers(), after.GetFinalizers())
}

// Terminating reports whether the deletion of obj has begun.
func Terminating(obj client.Object) bool {
	if _, ok := obj.(runtime.Unstructured); ok {
		return metadataField(obj, "deletionTimestamp") != nil
	}
	return obj.GetDeletionTimestamp() != nil
}
