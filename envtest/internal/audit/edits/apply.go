package edits

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Apply returns a copy of obj with one of the edit's values. It is not ok if obj has lost the place.
func (e Edit) Apply(obj *unstructured.Unstructured, value any) (edited *unstructured.Unstructured, ok bool) {
	edited = obj.DeepCopy()
	_, ok = set(edited.Object, e.place, value)
	return edited, ok
}

func set(node any, place []any, value any) (result any, ok bool) {
	if len(place) == 0 {
		return runtime.DeepCopyJSONValue(value), true
	}
	removes := len(place) == 1 && value == removal{}
	if key, isKey := place[0].(string); isKey {
		entries, isMap := node.(map[string]any)
		if node == nil {
			entries = map[string]any{}
		} else if !isMap {
			return node, false
		}
		if removes {
			delete(entries, key)
			return entries, true
		}
		entries[key], ok = set(entries[key], place[1:], value)
		return entries, ok
	}
	list, _ := node.([]any)
	switch i := place[0].(int); {
	case i < len(list) && removes:
		return slices.Delete(list, i, i+1), true
	case i < len(list):
		list[i], ok = set(list[i], place[1:], value)
		return list, ok
	case i == len(list) && len(place) == 1 && !removes:
		return append(list, runtime.DeepCopyJSONValue(value)), true
	}
	return node, false
}

// Undo returns a copy of current in which all that differs from before to after is as it was before. That covers
// what the API server defaulted along with an edit, and keeps what the operator has written elsewhere since.
func Undo(current, before, after *unstructured.Unstructured) *unstructured.Unstructured {
	undone := current.DeepCopy()
	undo(undone.Object, before.Object, after.Object)
	undone.SetResourceVersion(current.GetResourceVersion())
	undone.SetGeneration(current.GetGeneration())
	if managed, set, _ := unstructured.NestedFieldNoCopy(current.Object, "metadata", "managedFields"); set {
		_ = unstructured.SetNestedField(undone.Object, managed, "metadata", "managedFields") // Metadata is a map.
	}
	return undone
}

func undo(current, before, after map[string]any) {
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)) {
		old, existed := before[key]
		if reflect.DeepEqual(old, after[key]) {
			continue
		}
		oldMap, wasMap := old.(map[string]any)
		newMap, _ := after[key].(map[string]any)
		nowMap, isMap := current[key].(map[string]any)
		switch {
		case isMap && (wasMap || !existed):
			if undo(nowMap, oldMap, newMap); !existed && len(nowMap) == 0 {
				delete(current, key)
			}
		case existed:
			current[key] = runtime.DeepCopyJSONValue(old)
		default:
			delete(current, key)
		}
	}
}
