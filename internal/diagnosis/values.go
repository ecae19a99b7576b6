package diagnosis

import (
	"encoding/json"
	"hash/maphash"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

var seed = maphash.MakeSeed()

func isList(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8
}

func isEmpty(v reflect.Value) bool {
	return !v.IsValid() || v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

func equal(a, b reflect.Value) bool {
	if a, b = fieldpath.Deref(a), fieldpath.Deref(b); !a.IsValid() || !b.IsValid() {
		return a.IsValid() == b.IsValid()
	}
	return compare.Equal(a.Interface(), b.Interface())
}

func hashOf(v reflect.Value) uint64 {
	switch v = fieldpath.Deref(v); {
	case !v.IsValid():
		return 0
	case v.Kind() == reflect.String:
		return maphash.String(seed, v.String())
	case v.Kind() == reflect.Slice && !isList(v):
		return maphash.Bytes(seed, v.Bytes())
	}
	data, _ := json.Marshal(v.Interface()) // It has come from the API server.
	return maphash.Bytes(seed, data)
}

// hashAt stands for the values at a path, which must not be kept because they may be secret.
func hashAt(obj client.Object, path fieldpath.Path) (hash uint64, empty bool) {
	empty = true
	_ = path.Walk(fieldpath.Root(obj), func(v reflect.Value) error { // A value of another shape counts as absent.
		hash, empty = maphash.Comparable(seed, [2]uint64{hash, hashOf(v)}), empty && (isEmpty(v) || v.String() == "false")
		return nil
	})
	return hash, empty
}

func isAbsent(obj client.Object, path fieldpath.Path) bool {
	absent := true
	_ = path.Walk(fieldpath.Root(obj), func(v reflect.Value) error {
		absent = absent && isEmpty(v)
		return nil
	})
	return absent
}

// reordered reports whether a and b differ along the path only by the order of a list, and how many steps lead to it.
func reordered(a, b reflect.Value, path fieldpath.Path, at int) (steps int, only bool) {
	a, b = fieldpath.Deref(a), fieldpath.Deref(b)
	if !isList(a) || !isList(b) {
		if at == len(path) || path[at].Each {
			return 0, false
		}
		return reordered(fieldpath.Child(a, path[at].Name), fieldpath.Child(b, path[at].Name), path, at+1)
	}
	if a.Len() != b.Len() {
		return 0, false
	}
	var differing []int
	for i := range a.Len() {
		if !equal(a.Index(i), b.Index(i)) {
			differing = append(differing, i)
		}
	}
	if len(differing) > 1 && isPermutation(a, b, differing) {
		return at, true
	}
	for _, i := range differing {
		if at == len(path) {
			return 0, false
		}
		// An element may differ at another path, which has a change of its own.
		if below, ok := reordered(a.Index(i), b.Index(i), path, at+1); ok {
			steps, only = below, true
		} else if differsAt(a.Index(i), b.Index(i), path[at+1:]) {
			return 0, false
		}
	}
	return steps, only
}

func isPermutation(a, b reflect.Value, indexes []int) bool {
	// Most writes change an element, which this shows without encoding any.
	if !slices.ContainsFunc(indexes, func(i int) bool { return equal(a.Index(indexes[0]), b.Index(i)) }) {
		return false
	}
	var difference uint64
	for _, i := range indexes {
		difference += hashOf(a.Index(i)) - hashOf(b.Index(i))
	}
	return difference == 0
}

func differsAt(a, b reflect.Value, path fieldpath.Path) bool {
	for _, step := range path {
		if step.Each {
			break
		}
		a, b = fieldpath.Child(a, step.Name), fieldpath.Child(b, step.Name)
	}
	return !equal(a, b)
}

// notTaken reports whether sent has a value at the path that the object did not have before, and still does not have.
func notTaken(before, sent, after reflect.Value, path fieldpath.Path) bool {
	stated := sent.Kind() == reflect.Pointer || sent.Kind() == reflect.Interface // so even false and 0 are sent
	before, sent, after = fieldpath.Deref(before), fieldpath.Deref(sent), fieldpath.Deref(after)
	switch {
	case !sent.IsValid():
		return false
	case len(path) == 0:
		scalar := sent.Kind() != reflect.Struct && sent.Kind() != reflect.Map && sent.Kind() != reflect.Slice
		// The server may add elements, as it may fill in an omitted value.
		return (!isEmpty(sent) || stated && scalar) && (!isList(sent) || !isList(after) || sent.Len() > after.Len()) &&
			!equal(sent, before) && equal(before, after)
	case !path[0].Each:
		name := path[0].Name
		return notTaken(fieldpath.Child(before, name), fieldpath.Child(sent, name), fieldpath.Child(after, name), path[1:])
	case !isList(before) || !isList(sent) || !isList(after) || before.Len() != sent.Len() || after.Len() != sent.Len():
		return false
	}
	for i := range sent.Len() {
		if notTaken(before.Index(i), sent.Index(i), after.Index(i), path[1:]) {
			return true
		}
	}
	return false
}
