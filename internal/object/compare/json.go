package compare

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// JSON returns obj as JSON values, which must not be changed, or nil if it has no such form.
//
// It encodes the object as a client would. The unstructured converter is faster, but panics on some unexported fields.
func JSON(obj runtime.Object) map[string]any {
	if u, ok := obj.(runtime.Unstructured); ok {
		return u.UnstructuredContent()
	}
	return encode[map[string]any](obj)
}

// encode returns the JSON values of value, or the zero T if it has none.
func encode[T any](value any) (content T) {
	defer func() { _ = recover() }() // A type's own MarshalJSON may panic, and this runs on informers' goroutines.
	var decoded T
	if data, err := json.Marshal(value); err != nil || json.Unmarshal(data, &decoded) != nil {
		return content
	}
	return decoded
}

// EncodesItself reports whether obj writes its own JSON, so that its Go fields need not match its paths.
func EncodesItself(obj runtime.Object) bool {
	_, encodes := obj.(interface{ MarshalJSON() ([]byte, error) })
	return encodes
}

// asJSON returns the JSON values of an object that is unstructured or encodes itself.
func asJSON(obj runtime.Object) (content map[string]any, ok bool) {
	if _, ok = obj.(runtime.Unstructured); !ok && !EncodesItself(obj) {
		return nil, false
	}
	return JSON(obj), true
}
