package object

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/fieldpath"
)

// Managers returns the field managers that own any of the paths in any of the objects.
func Managers(paths []fieldpath.Path, objects ...client.Object) []string {
	names := sets.New[string]()
	for _, obj := range objects {
		for _, entry := range obj.GetManagedFields() {
			var fields map[string]any
			if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
				continue
			}
			if slices.ContainsFunc(paths, func(path fieldpath.Path) bool { return owns(fields, path) }) {
				names.Insert(entry.Manager)
			}
		}
	}
	return sets.List(names)
}

// owns follows a path through a set of fields, in which an empty set owns all below it.
func owns(fields map[string]any, path fieldpath.Path) bool {
	if len(path) == 0 {
		return true
	}
	for key, below := range fields {
		if below, _ := below.(map[string]any); key != "." && (path[0].Each || key == "f:"+path[0].Name) {
			if len(below) == 0 || owns(below, path[1:]) {
				return true
			}
		}
	}
	return false
}
