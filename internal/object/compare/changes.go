package compare

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// Change is one place at which two versions of an object differ.
type Change struct {
	// Path is written as a rule would name it.
	Path string
	// Condition is the type of the condition that contains the change, if any. It separates changes with the same Path.
	Condition string
}

// IsNoise reports whether the change is to a condition's timestamp, or to the generation, which noise can increase.
func (c Change) IsNoise() bool {
	return c.Path == "metadata.generation" || slices.Contains(noise, c.Path)
}

// Changes lists where a and b differ. It includes noise, except for resourceVersion, managedFields, apiVersion and
// kind. It returns false if there are more changes than the limit, or if their paths cannot be determined.
//
// Unlike Diff, it reads Go types in place, so it is fast enough for every event.
func Changes(a, b runtime.Object, limit int) ([]Change, bool) {
	t := reflect.TypeOf(a)
	if t != reflect.TypeOf(b) || t.Kind() != reflect.Pointer {
		return nil, false
	}
	w := walk{limit: limit, at: make(fieldpath.Path, 0, 8)}
	if before, ok := asJSON(a); ok {
		after := JSON(b)
		if before == nil || after == nil {
			return nil, false
		}
		w.jsonMaps(before, after)
	} else {
		w.differing(shapeOf(t.Elem()), reflect.ValueOf(a).UnsafePointer(), reflect.ValueOf(b).UnsafePointer())
	}
	return w.found, len(w.found) <= limit && !w.pathless
}

// walk descends two objects side by side.
type walk struct {
	limit     int
	at        fieldpath.Path
	condition string
	found     []Change
	pathless  bool // the objects differ in an inline field
}

func (w *walk) note() {
	if w.pathless = w.pathless || len(w.at) == 0; w.pathless || len(w.found) > w.limit {
		return
	}
	if change := (Change{Path: w.at.Whole().String(), Condition: w.condition}); !slices.Contains(w.found, change) {
		w.found = append(w.found, change)
	}
}

// leftOut reports whether a field of the current place is never a change.
func (w *walk) leftOut(name string) bool {
	return len(w.at) == 0 && (name == "apiVersion" || name == "kind") ||
		w.at.Is("metadata") && (name == "resourceVersion" || name == "managedFields")
}

func (w *walk) below(step fieldpath.Step, descend func()) {
	if len(w.at) >= maxDiffDepth {
		w.note()
	} else if len(w.found) <= w.limit {
		w.at = append(w.at, step)
		descend()
		w.at = w.at[:len(w.at)-1]
	}
}

func (w *walk) entry(key string, descend func()) {
	w.below(fieldpath.Step{Name: key, Key: keyed(w.at)}, descend)
}

func (w *walk) atConditions() bool {
	name := w.at[len(w.at)-1].Name
	return name == "conditions" || strings.HasSuffix(name, "Conditions")
}

// list is one of two lists that differ. TypeOf is nil unless its elements are conditions.
type list struct {
	len    int
	typeOf func(int) string
}

// lists compares two lists. It pairs conditions by their type, and other elements by their index.
func (w *walk) lists(a, b list, descend func(i, j int)) {
	each := fieldpath.Step{Each: true}
	if a.typeOf == nil || max(a.len, b.len) > maxUnordered {
		if a.len != b.len {
			w.note()
			return
		}
		for i := range a.len {
			w.below(each, func() { descend(i, i) })
		}
		return
	}
	outer := w.condition
	defer func() { w.condition = outer }()
	var paired [maxUnordered]bool
	reordered := false
	for i := range a.len {
		j := 0
		for w.condition = a.typeOf(i); j < b.len && (paired[j] || b.typeOf(j) != w.condition); {
			j++
		}
		if j == b.len {
			w.note()
			continue
		}
		paired[j], reordered = true, reordered || i != j
		w.below(each, func() { descend(i, j) })
	}
	for j := range b.len {
		if w.condition = b.typeOf(j); !paired[j] {
			w.note()
		}
	}
	if w.condition = outer; reordered && a.len == b.len {
		w.note()
	}
}

func (w *walk) json(a, b any) {
	if equalAny(a, b, everything, 0) {
		return
	}
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	switch {
	case (isMapA || a == nil) && (isMapB || b == nil) && len(mapA)+len(mapB) > 0:
		w.jsonMaps(mapA, mapB)
	case (isListA || a == nil) && (isListB || b == nil) && len(listA)+len(listB) > 0:
		w.lists(w.jsonList(listA), w.jsonList(listB), func(i, j int) { w.json(listA[i], listB[j]) })
	default:
		w.note()
	}
}

func (w *walk) jsonList(elements []any) list {
	l := list{len: len(elements)}
	if w.atConditions() {
		l.typeOf = func(i int) string {
			condition, _ := elements[i].(map[string]any)
			name, _ := condition["type"].(string)
			return name
		}
	}
	return l
}

func (w *walk) jsonMaps(a, b map[string]any) {
	entries(w, a, b, func(x, y any, inBoth bool) {
		if w.json(x, y); !inBoth && x == nil && y == nil { // A null was added or removed.
			w.note()
		}
	})
}

func entries[V any](w *walk, a, b map[string]V, descend func(x, y V, inBoth bool)) {
	for key, x := range a {
		if y, inBoth := b[key]; !w.leftOut(key) {
			w.entry(key, func() { descend(x, y, inBoth) })
		}
	}
	for key, y := range b {
		if x, inBoth := a[key]; !inBoth && !w.leftOut(key) {
			w.entry(key, func() { descend(x, y, false) })
		}
	}
}
