package compare

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// StatusWiped reports whether a status that was set has been cleared, as a restore from a backup can do.
func StatusWiped(before, after runtime.Object) bool {
	return statusEmpty(after) && !statusEmpty(before)
}

// statusEmpty reports whether obj's status is absent, or holds nothing but zero values.
func statusEmpty(obj runtime.Object) bool {
	if content, ok := asJSON(obj); ok {
		return emptyJSON(content["status"])
	}
	return empty(fieldpath.Deref(fieldpath.Child(reflect.ValueOf(obj), "status")))
}

func emptyJSON(v any) bool {
	entries, ok := v.(map[string]any)
	if !ok {
		return empty(reflect.ValueOf(v))
	}
	for _, entry := range entries {
		if !emptyJSON(entry) {
			return false
		}
	}
	return true
}

func empty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Struct:
		for i := range v.NumField() {
			if !empty(v.Field(i)) {
				return false
			}
		}
		return true
	}
	return v.IsZero()
}
