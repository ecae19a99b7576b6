package snapshot

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// maxPaths is how many differences of one object are named.
const maxPaths = 100

// Versions are those of one moment.
type Versions []Version

// Differences returns the paths at which one of them is not as it was. An empty path says that it has come or gone. It
// leaves out noise, generations, and what the API server assigns, also where an operator has copied that.
func (all Versions) Differences(v Version, seen View) (paths []string) {
	switch {
	case v.Original == nil && v.Current == nil:
		return nil
	case v.Original == nil || v.Current == nil:
		return []string{""}
	case v.Original.GetResourceVersion() == v.Current.GetResourceVersion():
		return nil
	}
	original, current := seen(v.Comparable(v.Original)), seen(v.Comparable(v.Current))
	changes, _ := compare.Changes(original, current, maxPaths)
	if paths = compare.Texts(changes); len(paths) == 0 {
		return nil
	}
	changes, _ = compare.Changes(all.renewIdentities(original), current, maxPaths)
	renewed := compare.Texts(changes)
	return slices.DeleteFunc(paths, func(path string) bool {
		return !slices.Contains(renewed, path) || IsGeneration(path)
	})
}

// Comparable keeps the node ports of a Service that is still the same object, since a user may have chosen them.
func (v Version) Comparable(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if v.Original.GetUID() != v.Current.GetUID() {
		obj = WithoutNodePorts(obj)
	}
	return WithoutAssigned(obj)
}

// FellBehind reports whether the object's status named its generation at the start, and no longer does.
func (v Version) FellBehind() bool {
	return v.Original != nil && v.Current != nil && IsObserved(v.Original) && !IsObserved(v.Current)
}

// IsObserved reports whether the object's status names its generation.
func IsObserved(obj *unstructured.Unstructured) bool {
	observed, found, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	return found && observed == obj.GetGeneration()
}

// NewUIDs maps the old UID of each object that was made again to its new one.
func (all Versions) NewUIDs() map[types.UID]types.UID {
	uids := map[types.UID]types.UID{}
	for _, v := range all {
		if v.Original != nil && v.Current != nil {
			uids[v.Original.GetUID()] = v.Current.GetUID()
		}
	}
	return uids
}
