package compare

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// plan is a flat list of a type's fields: what to compare at which offset.
type plan struct{ steps []step }

type step struct {
	op     op
	offset uintptr
	size   uintptr // of the bytes, or of a slice's element
	elem   *plan
	*detail
}

// detail holds what only the rarer cases need. It is separate to keep steps small.
type detail struct {
	typ      reflect.Type
	node     *node
	children map[string]*plan // for the named entries of a map
}

type op uint8

const (
	opBytes op = iota
	opString
	opPointer
	opSlice
	opByteSlice
	opPartialSlice
	opTime
	opQuantity
	opStringMap
	opBytesMap
	opQuantityMap
	opJSONMap
	opMap
	opAny
	opInterface
	opFunc
)

var (
	metadataType = reflect.TypeFor[metav1.ObjectMeta]()
	timeType     = reflect.TypeFor[time.Time]()
	quantityType = reflect.TypeFor[resource.Quantity]()
)

// planner remembers the unfinished plans, so that a type may contain itself.
type planner map[planKey]*plan

type planKey struct {
	typ  reflect.Type
	node *node
}

func (pl planner) plan(t reflect.Type, n *node) *plan {
	p, ok := pl[planKey{t, n}]
	if !ok {
		p = &plan{}
		pl[planKey{t, n}] = p
		pl.add(p, t, n, 0)
	}
	return p
}

func (pl planner) add(p *plan, t reflect.Type, n *node, offset uintptr) {
	if n == nothing {
		return
	}
	if fieldpath.Opaque(t) {
		n = everything
	}
	s := step{offset: offset, detail: &detail{typ: t, node: n}}
	switch kind := t.Kind(); {
	case t == timeType:
		s.op = opTime
	case t == quantityType:
		s.op = opQuantity
	case kind == reflect.Struct:
		pl.addFields(p, t, n, offset)
		return
	case kind == reflect.Array:
		for i := range t.Len() {
			pl.add(p, t.Elem(), n.element(), offset+uintptr(i)*t.Elem().Size())
		}
		return
	case kind == reflect.String:
		s.op = opString
	case kind == reflect.Pointer:
		s.op, s.elem = opPointer, pl.plan(t.Elem(), n)
	case kind == reflect.Slice:
		s.op, s.size, s.elem = sliceOp(t, n), t.Elem().Size(), pl.plan(t.Elem(), n.element())
	case kind == reflect.Map:
		s.op = mapOp(t)
		pl.planEntries(&s)
	case kind == reflect.Interface && t.NumMethod() == 0:
		s.op = opAny
	case kind == reflect.Interface:
		s.op = opInterface
	case kind == reflect.Func:
		s.op = opFunc
	default:
		// Adjacent numbers are compared as one range of bytes. Padding, which may hold anything, ends the range.
		last := len(p.steps) - 1
		if last >= 0 && p.steps[last].op == opBytes && p.steps[last].offset+p.steps[last].size == offset {
			p.steps[last].size += t.Size()
			return
		}
		s.op, s.size = opBytes, t.Size()
	}
	p.steps = append(p.steps, s)
}

func (pl planner) addFields(p *plan, t reflect.Type, n *node, offset uintptr) {
	// Metadata comes first in an object, but is less likely to differ, so compare it last.
	fields := make([]reflect.StructField, t.NumField())
	for i := range fields {
		fields[i] = t.Field(i)
	}
	if i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Type == metadataType }); i >= 0 {
		fields = slices.Concat(fields[i+1:], fields[:i+1])
	}
	for _, f := range fields {
		child := n
		if name, inline := fieldpath.JSONName(f); !inline {
			child = n.child(name)
		}
		pl.add(p, f.Type, child, offset+f.Offset)
	}
}

func (pl planner) planEntries(s *step) {
	if s.op != opMap {
		return
	}
	if s.typ.Key().Kind() != reflect.String {
		s.node = everything
	}
	s.elem, s.children = pl.plan(s.typ.Elem(), s.node.child("")), map[string]*plan{}
	if s.node.other != nil {
		s.elem = pl.plan(s.typ.Elem(), s.node.other)
	}
	for name, child := range s.node.children {
		s.children[name] = pl.plan(s.typ.Elem(), child)
	}
}

func sliceOp(t reflect.Type, n *node) op {
	switch {
	case t.Elem().Kind() == reflect.Uint8:
		return opByteSlice
	case n.unordered || !n.all:
		return opPartialSlice
	}
	return opSlice
}

// mapOp picks out the maps whose layout is that of a type known here, which can be read without reflection.
func mapOp(t reflect.Type) op {
	switch elem := t.Elem(); {
	case t.Key().Kind() != reflect.String:
	case elem.Kind() == reflect.String:
		return opStringMap
	case elem.Kind() == reflect.Slice && elem.Elem().Kind() == reflect.Uint8:
		return opBytesMap
	case elem == quantityType:
		return opQuantityMap
	case elem.Kind() == reflect.Interface && elem.NumMethod() == 0:
		return opJSONMap
	}
	return opMap
}
