package compare

import (
	"reflect"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// node says what to compare at one place in an object, and below it.
type node struct {
	all      bool // the place itself was asked for, and not only something below it
	children map[string]*node
	other    *node // for each element, and each name that children lacks

	unordered bool     // a list of conditions
	types     []string // the conditions that count; all if empty
}

var (
	everything = &node{all: true}
	nothing    = &node{}
)

func newNode(all bool, only, except []fieldpath.Path) *node {
	ends := func(p fieldpath.Path) bool { return len(p) == 0 }
	all = all || slices.ContainsFunc(only, ends)
	switch {
	case slices.ContainsFunc(except, ends) || !all && len(only) == 0:
		return nothing
	case all && len(except) == 0:
		return everything
	case all:
		only = nil
	}
	each := fieldpath.Step{Each: true}
	n := &node{all: all, children: map[string]*node{}, other: newNode(all, below(only, each), below(except, each))}
	for _, path := range slices.Concat(only, except) {
		if step := path[0]; !step.Each && n.children[step.Name] == nil {
			n.children[step.Name] = newNode(all, below(only, step), below(except, step))
		}
	}
	return n
}

func below(paths []fieldpath.Path, step fieldpath.Step) (rest []fieldpath.Path) {
	for _, path := range paths {
		if path[0].Each || !step.Each && path[0].Name == step.Name {
			rest = append(rest, path[1:])
		}
	}
	return rest
}

func (n *node) child(name string) *node {
	if n.children == nil {
		return n
	}
	if child, ok := n.children[name]; ok {
		return child
	}
	return n.other
}

// element is the node for a list's elements. A path that names a field of the list itself does not fit
// the object, so all of the list counts.
func (n *node) element() *node {
	if n.children == nil {
		return n
	}
	if !n.all && len(n.children) > 0 {
		return everything
	}
	return n.other
}

func (n *node) counts(condition reflect.Value) bool {
	if len(n.types) == 0 {
		return true
	}
	return n.countsType(fieldpath.Text(condition, "type"))
}

func (n *node) countsType(name string) bool {
	return len(n.types) == 0 || name == "" ||
		slices.ContainsFunc(n.types, func(t string) bool { return strings.EqualFold(t, name) })
}

// vacant reports whether v holds nothing that n asks for, so that it can be treated as absent.
func (n *node) vacant(v reflect.Value) bool {
	if n == nothing || !fieldpath.Deref(v).IsValid() {
		return true
	}
	if v = fieldpath.Deref(v); n.all && (!n.unordered || v.Kind() != reflect.Slice) || fieldpath.Opaque(v.Type()) {
		return false
	}
	switch v.Kind() {
	case reflect.Struct:
		for name, child := range n.children {
			if field := fieldpath.Child(v, name); !unset(field) && !child.vacant(field) {
				return false
			}
		}
		return true
	case reflect.Map:
		for key, entry := range v.Seq2() {
			if key.Kind() != reflect.String || !n.child(key.String()).vacant(entry) {
				return false
			}
		}
		return true
	case reflect.Slice:
		for i := range v.Len() {
			if n.counts(v.Index(i)) && !n.element().vacant(v.Index(i)) {
				return false
			}
		}
		return true
	}
	return false
}

// unset reports whether a field is empty. False and 0 do not count, because an absent parent's default may differ.
func unset(field reflect.Value) bool {
	kind := field.Kind()
	return (kind == reflect.String || kind == reflect.Slice || kind == reflect.Map) && field.Len() == 0
}
