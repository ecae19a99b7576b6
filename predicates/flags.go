package predicates

import (
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// FeatureFlagChanged passes an update in which one of these entries of the object's flags came, went or
// changed. A key is exact, or a prefix that ends in *; none means any. An absent flag differs from an empty one.
//
// Exact keys cost the same however many flags there are. A prefix looks at all of them.
func FeatureFlagChanged[T client.Object, M ~map[K]V, K ~string, V any](flags func(T) M, keys ...K) Change {
	name, picked := call("FeatureFlagChanged", keys...), object.NewKeys(keys...)
	return newChange(name, all(takes[T](name, flags == nil), wellFormed(name, keys)),
		func(before, after client.Object) bool {
			return object.EntriesDiffer(picked, flags(before.(T)), flags(after.(T)))
		})
}

// LabelChanged passes an update in which one of these labels came, went or changed. Keys are written as for
// [FeatureFlagChanged].
func LabelChanged(keys ...string) Change {
	name := call("LabelChanged", keys...)
	return newChange(name, metadataKeys(name, keys), object.NewKeys(keys...).LabelsDiffer)
}

// AnnotationChanged passes an update in which one of these annotations came, went or changed. Keys are
// written as for [FeatureFlagChanged].
func AnnotationChanged(keys ...string) Change {
	name := call("AnnotationChanged", keys...)
	return newChange(name, metadataKeys(name, keys), object.NewKeys(keys...).AnnotationsDiffer)
}

func metadataKeys(name string, keys []string) func(client.Object) error {
	for _, key := range keys {
		if strings.ContainsAny(strings.TrimSpace(key), "=!, ") {
			return always(fmt.Errorf("%s: %q is not a key (name each key apart, with no value)", name, key))
		}
	}
	return wellFormed(name, keys)
}

// wellFormed refuses keys that would never match what their writer meant.
func wellFormed[K ~string](name string, keys []K) func(client.Object) error {
	for _, key := range keys {
		text := strings.TrimSpace(string(key))
		if text == "" {
			return always(fmt.Errorf("%s: a key is empty (name none to mean any)", name))
		}
		if strings.Contains(strings.TrimSuffix(text, "*"), "*") {
			return always(fmt.Errorf("%s: key %q: a * may stand only at the end", name, key))
		}
	}
	return always(nil)
}
