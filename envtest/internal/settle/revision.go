package settle

import (
	"math"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// revision is a resourceVersion as etcd counts it: one sequence for all kinds. Zero is unknown.
type revision uint64

// endOfTime is later than every event.
const endOfTime revision = math.MaxUint64

func parseRevision(resourceVersion string) revision {
	n, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return revision(n)
}

func (r revision) String() string { return strconv.FormatUint(uint64(r), 10) }

// contents is a set of objects, each at its revision.
type contents map[cache.ObjectName]revision

// identify reads an object, or a tombstone, as an informer hands it over.
func identify(obj any) (cache.ObjectName, revision) {
	if object, err := meta.Accessor(obj); err == nil {
		return cache.MetaObjectToName(object), parseRevision(object.GetResourceVersion())
	}
	name, _ := cache.DeletionHandlingObjectToName(obj)
	return name, 0
}

// addList adds the items of one page, and returns the list's revision and whether more pages follow.
func (c contents) addList(list runtime.Object) (at revision, more bool, err error) {
	page, err := meta.ListAccessor(list)
	if err != nil {
		return 0, false, err
	}
	err = meta.EachListItem(list, func(obj runtime.Object) error {
		name, version := identify(obj)
		c[name] = version
		return nil
	})
	return parseRevision(page.GetResourceVersion()), page.GetContinue() != "", err
}
