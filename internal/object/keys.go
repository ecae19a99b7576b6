package object

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// Keys picks entries of a map: by exact key, or by prefix.
type Keys struct{ exact, prefixes []string }

// NewKeys takes exact keys, and prefixes that end in *. None means any.
func NewKeys[K ~string](patterns ...K) Keys {
	var keys Keys
	if len(patterns) == 0 {
		keys.prefixes = []string{""}
	}
	for _, pattern := range patterns {
		trimmed := strings.TrimSpace(string(pattern))
		if prefix, ok := strings.CutSuffix(trimmed, "*"); ok {
			keys.prefixes = append(keys.prefixes, prefix)
		} else {
			keys.exact = append(keys.exact, slices.Compact([]string{trimmed, string(pattern)})...)
		}
	}
	return keys
}

func (k Keys) prefixed(key string) bool {
	return slices.ContainsFunc(k.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// EntriesDiffer reports whether a selected entry was added, removed or changed.
func EntriesDiffer[M ~map[K]V, K ~string, V any](keys Keys, a, b M) bool {
	differs := func(key K) bool {
		x, inA := a[key]
		y, inB := b[key]
		return inA != inB || inA && !compare.Equal(x, y)
	}
	for _, key := range keys.exact {
		if differs(K(key)) {
			return true
		}
	}
	if len(keys.prefixes) == 0 || len(a)+len(b) == 0 {
		return false
	}
	for key := range a {
		if keys.prefixed(string(key)) && differs(key) {
			return true
		}
	}
	for key := range b {
		if keys.prefixed(string(key)) {
			if _, inA := a[key]; !inA {
				return true
			}
		}
	}
	return false
}

// LabelsDiffer reports whether a selected label was added, removed or changed.
func (k Keys) LabelsDiffer(a, b client.Object) bool {
	return k.differ(a, b, "labels", client.Object.GetLabels)
}

// AnnotationsDiffer reports whether a selected annotation was added, removed or changed.
func (k Keys) AnnotationsDiffer(a, b client.Object) bool {
	return k.differ(a, b, "annotations", client.Object.GetAnnotations)
}

// differ reads unstructured objects in place, since their getters copy the map.
func (k Keys) differ(a, b client.Object, field string, get func(client.Object) map[string]string) bool {
	x, okA := metadataField(a, field).(map[string]any)
	y, okB := metadataField(b, field).(map[string]any)
	if okA && okB {
		return EntriesDiffer(k, x, y)
	}
	return EntriesDiffer(k, get(a), get(b))
}

// metadataField is nil unless obj is unstructured and has the field.
func metadataField(obj client.Object, field string) any {
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return nil
	}
	metadata, _ := u.UnstructuredContent()["metadata"].(map[string]any)
	return metadata[field]
}
