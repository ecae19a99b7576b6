package predicates

import (
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// FeatureFlagChanged passes an update that adds, removes or changes one of these keys in the map that flags returns.
// Each key is an exact key, or a prefix that ends in *. With no keys, every entry counts. An absent flag is different
// from a flag with an empty value.
//
// The cost of exact keys does not depend on the number of flags. With a prefix, every flag is examined.
func FeatureFlagChanged[T client.Object, M ~map[K]V, K ~string, V any](flags func(T) M, keys ...K) Change {
	name, picked := call("FeatureFlagChanged", keys...), object.NewKeys(keys...)
	return newChange(name, all(takes[T](name, flags == nil), wellFormed(name, keys)),
		func(before, after client.Object) bool {
			return object.EntriesDiffer(picked, flags(before.(T)), flags(after.(T)))
		})
}

// LabelChanged passes an update that adds, removes or changes one of these labels. Each key is an exact key, or a
// prefix that ends in *. With no keys, every label counts.
func LabelChanged(keys ...string) Change {
	name := call("LabelChanged", keys...)
	return newChange(name, metadataKeys(name, keys), object.NewKeys(keys...).LabelsDiffer)
}

// AnnotationChanged passes an update that adds, removes or changes one of these annotations. Each key is an exact key,
// or a prefix that ends in *. With no keys, every annotation counts.
func AnnotationChanged(keys ...string) Change {
	name := call("AnnotationChanged", keys...)
	return newChange(name, metadataKeys(name, keys), object.NewKeys(keys...).AnnotationsDiffer)
}

func metadataKeys(name string, keys []string) func(client.Object) error {
	for _, key := range keys {
		if strings.ContainsAny(strings.TrimSpace(key), "=!, ") {
			return always(fmt.Errorf("%s: %q is not a key (pass each key as a separate argument, without a value)", name, key))
		}
	}
	return wellFormed(name, keys)
}

// wellFormed rejects keys that would never match what their author meant.
func wellFormed[K ~string](name string, keys []K) func(client.Object) error {
	for _, key := range keys {
		text := strings.TrimSpace(string(key))
		if text == "" {
			return always(fmt.Errorf("%s: a key is empty (pass no keys to match every key)", name))
		}
		if strings.Contains(strings.TrimSuffix(text, "*"), "*") {
			return always(fmt.Errorf("%s: key %q: a * is allowed only at the end (use an exact key or a prefix)", name, key))
		}
	}
	return always(nil)
}
