package object

import (
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Order is the result of comparing two resourceVersions of an object.
type Order int

// The orders. Two different versions are Unordered unless both are numbers.
const (
	Unordered Order = iota
	Older
	Same
	Newer
)

// OrderOf reports whether version is older than, the same as, or newer than other.
func OrderOf(version, other string) Order {
	if version == other {
		return Same
	}
	switch order, err := resourceversion.CompareResourceVersion(version, other); {
	case err != nil:
		return Unordered
	case order < 0:
		return Older
	}
	return Newer
}

// Version returns the resourceVersion of obj, or "" for nil.
func Version(obj client.Object) string {
	if obj == nil {
		return ""
	}
	return obj.GetResourceVersion()
}
