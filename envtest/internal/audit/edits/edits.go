// Package edits lists the one-field edits of an object, and undoes them.
package edits

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// addedKey is valid as a label, an annotation and a key of a Secret.
const addedKey = "quietwatch-audit"

// Edit changes one field.
type Edit struct {
	// Path is for reports. It has no indexes, and for an added key it is the map's.
	Path fieldpath.Path
	// Values are alternatives, best first: one that the API server accepts is enough.
	Values []any

	place []any // keys and indexes
}

// removal is the value that takes a key or an element away.
type removal struct{}

// Plan says what is known of an object besides its content.
type Plan struct {
	// Typed is an empty object of its Go type, or nil.
	Typed runtime.Object
	// Sibling returns the name of another object like the one of this name, or "".
	Sibling func(name string) string
}

// List returns the edits of obj. It leaves out identity, all metadata but labels and annotations, noise, and what
// the Go type cannot hold: such a value would stop the operator's informer.
func (p Plan) List(obj *unstructured.Unstructured) []Edit {
	w := walker{Plan: p, obj: obj}
	for _, key := range slices.Sorted(maps.Keys(obj.Object)) {
		at := Edit{}.field(key)
		switch key {
		case "apiVersion", "kind", "immutable": // What is made immutable cannot be restored.
		case "metadata":
			for _, name := range []string{"labels", "annotations"} {
				entries, _, _ := unstructured.NestedMap(obj.Object, key, name)
				// This library's own annotations are commands and records, and they pass every rule.
				maps.DeleteFunc(entries, func(key string, _ any) bool { return object.IsOwnName(key) })
				w.entries(at.field(name), entries)
			}
		default:
			w.value(at, obj.Object[key])
		}
	}
	return w.edits
}

type walker struct {
	Plan
	obj   *unstructured.Unstructured
	edits []Edit
}

func (w *walker) value(at Edit, value any) {
	switch value := value.(type) {
	case map[string]any:
		w.entries(at, value)
	case []any:
		for i, element := range value {
			if fields, _ := element.(map[string]any); object.IsOwnName(fmt.Sprint(fields["type"])) {
				continue // It is a condition in which package external keeps its record.
			}
			w.value(at.element(i), element)
			w.add(at.element(i), removal{})
		}
		if len(value) > 0 {
			w.add(at.element(len(value)), others(value[len(value)-1])...)
		}
	case string:
		if w.holdsBytes(at) {
			w.add(at, otherBytes(value)...)
			return
		}
		if name := w.Sibling(value); name != "" {
			w.add(at, name)
		}
		w.add(at, others(value)...)
	default:
		w.add(at, others(value)...)
	}
}

func (w *walker) entries(at Edit, entries map[string]any) {
	keys := slices.Sorted(maps.Keys(entries))
	isCondition := len(at.Path) == 3 && at.Path[:2].Is("status", "conditions")
	for _, key := range keys {
		if !isCondition || key != "type" { // That is its identity: the condition is removed instead.
			w.value(at.field(key), entries[key])
			w.add(at.field(key), removal{})
		}
	}
	added := at.field(addedKey)
	added.Path = at.Path
	if len(keys) == 0 || at.Path.InMetadata() {
		w.add(added, "true") // valid base64 too
	} else {
		w.add(added, entries[keys[0]])
	}
}

func (w *walker) add(edit Edit, values ...any) {
	edit.Values = slices.DeleteFunc(values, func(value any) bool {
		edited, ok := edit.Apply(w.obj, value)
		return !ok || !w.differs(edited)
	})
	if len(edit.Values) > 0 {
		edit.Path = edit.Path.Whole()
		w.edits = append(w.edits, edit)
	}
}

// differs also tells a map from a struct, which drops an added key.
func (w *walker) differs(edited *unstructured.Unstructured) bool {
	if w.Typed == nil {
		return compare.Substance.Differs(w.obj, edited)
	}
	before, after := w.Typed.DeepCopyObject(), w.Typed.DeepCopyObject()
	return runtime.DefaultUnstructuredConverter.FromUnstructured(w.obj.Object, before) == nil &&
		runtime.DefaultUnstructuredConverter.FromUnstructured(edited.Object, after) == nil &&
		compare.Substance.Differs(before, after)
}

func (w *walker) holdsBytes(at Edit) bool {
	kind := w.obj.GroupVersionKind()
	return kind.Group == "" && (kind.Kind == "Secret" && at.Path[0].Name == "data" || at.Path[0].Name == "binaryData")
}

func (e Edit) field(name string) Edit {
	keyed := e.Path.Is("metadata", "labels") || e.Path.Is("metadata", "annotations") || e.Path.Is("data")
	return e.below(fieldpath.Step{Name: name, Key: keyed}, name)
}

func (e Edit) element(i int) Edit { return e.below(fieldpath.Step{Each: true}, i) }

func (e Edit) below(step fieldpath.Step, place any) Edit {
	return Edit{Path: append(slices.Clip(e.Path), step), place: append(slices.Clip(e.place), place)}
}

// InStatus reports whether the field is part of the status.
func (e Edit) InStatus() bool { return e.Path[0].Name == "status" }
