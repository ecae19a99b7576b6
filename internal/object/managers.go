package object

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// Managers returns the field managers that own any of the changed paths in any of the objects.
func Managers(changes []compare.Change, objects ...client.Object) []string {
	exact, above := sets.New[string](), sets.New[string]()
	for _, obj := range objects {
		for _, entry := range obj.GetManagedFields() {
			var fields map[string]any
			if raw, err := json.Marshal(entry.FieldsV1); err != nil || json.Unmarshal(raw, &fields) != nil {
				continue
			}
			for _, change := range changes {
				if owns(fields, change.Path, false) {
					exact.Insert(entry.Manager)
				} else if owns(fields, change.Path, true) {
					above.Insert(entry.Manager)
				}
			}
		}
	}
	if len(exact) == 0 {
		return sets.List(above)
	}
	return sets.List(exact)
}

// owns reports whether a set of managed fields contains the path. An empty set on the way is either an atomic value,
// which owns everything below it, or an object that was empty when it was written. If atomic is true, it counts as the
// former.
func owns(fields map[string]any, path fieldpath.Path, atomic bool) bool {
	if len(path) == 0 {
		return true
	}
	for key, below := range fields {
		if below, _ := below.(map[string]any); key != "." && (path[0].Each || key == "f:"+path[0].Name) {
			if atomic && len(below) == 0 || owns(below, path[1:], atomic) {
				return true
			}
		}
	}
	return false
}
