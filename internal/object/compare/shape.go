package compare

import (
	"bytes"
	"cmp"
	"reflect"
	"sync"
	"time"
	"unsafe"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// shape is a Go type as Changes descends it.
type shape struct {
	typ    reflect.Type
	whole  *plan
	opaque bool
	fields []shapeField // of a struct
	elem   *shape       // of a pointer, a slice or a map
	// conditionType is a struct's string field named type, or nil.
	conditionType []int
}

type shapeField struct {
	name   string // empty if it is inline
	offset uintptr
	*shape
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	known, ok := shapes.Load(t)
	if !ok {
		known, _ = shapes.LoadOrStore(t, shaper{planner{}, map[reflect.Type]*shape{}}.shape(t))
	}
	return known.(*shape)
}

// shaper remembers the unfinished shapes, so that a type may contain itself.
type shaper struct {
	planner planner
	made    map[reflect.Type]*shape
}

func (m shaper) shape(t reflect.Type) *shape {
	if s, ok := m.made[t]; ok {
		return s
	}
	s := &shape{typ: t, whole: m.planner.plan(t, everything), opaque: fieldpath.Opaque(t)}
	switch m.made[t] = s; {
	case s.opaque:
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			if name, inline := fieldpath.JSONName(t.Field(i)); name != "" || inline {
				s.fields = append(s.fields, shapeField{name, t.Field(i).Offset, m.shape(t.Field(i).Type)})
			}
		}
		if f, ok := fieldpath.Field(t, "type"); ok && f.Type.Kind() == reflect.String {
			s.conditionType = f.Index
		}
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		s.elem = m.shape(t.Elem())
	}
	return s
}

func (w *walk) typed(s *shape, a, b unsafe.Pointer) {
	if !s.whole.equal(a, b, 0) {
		w.differing(s, a, b)
	}
}

// differing descends two values that may differ.
func (w *walk) differing(s *shape, a, b unsafe.Pointer) {
	switch kind := s.typ.Kind(); {
	case s.opaque:
		w.opaque(s, a, b)
	case kind == reflect.String:
		w.noteStrings(at[string](a), at[string](b))
	case kind == reflect.Struct:
		w.structs(s, a, b)
	case kind == reflect.Pointer:
		w.pointers(s.elem, at[unsafe.Pointer](a), at[unsafe.Pointer](b))
	case kind == reflect.Slice && s.elem.typ.Kind() != reflect.Uint8:
		x, y, size := at[slice](a), at[slice](b), s.elem.typ.Size()
		w.lists(w.typedList(s.elem, x), w.typedList(s.elem, y), func(i, j int) {
			w.typed(s.elem, x.index(i, size), y.index(j, size))
		})
	case kind == reflect.Map && s.typ.Key().Kind() == reflect.String:
		w.maps(s, a, b)
	case kind == reflect.Interface && s.typ.NumMethod() == 0:
		w.json(at[any](a), at[any](b))
	default:
		w.note()
	}
}

// pointers descends two values that differ. One of them may be absent, and is then compared as a zero value.
func (w *walk) pointers(s *shape, a, b unsafe.Pointer) {
	if a != nil && b != nil {
		w.differing(s, a, b)
		return
	}
	zero := reflect.New(s.typ).UnsafePointer()
	w.atLeastHere(func() { w.typed(s, cmp.Or(a, zero), cmp.Or(b, zero)) })
}

// opaque descends two values that write their own JSON.
func (w *walk) opaque(s *shape, a, b unsafe.Pointer) {
	switch s.typ {
	case reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime](), timeType: // They have one layout.
		if from, to := at[time.Time](a), at[time.Time](b); from.IsZero() || to.IsZero() {
			w.note()
		} else {
			w.noteTime(to)
		}
	case quantityType:
		w.note()
	default:
		w.atLeastHere(func() {
			w.json(encode[any](reflect.NewAt(s.typ, a).Interface()), encode[any](reflect.NewAt(s.typ, b).Interface()))
		})
	}
}

func (w *walk) structs(s *shape, a, b unsafe.Pointer) {
	for _, f := range s.fields {
		x, y := unsafe.Add(a, f.offset), unsafe.Add(b, f.offset)
		switch {
		case w.leftOut(f.name):
		case f.typ == metadataType && f.name != "": // It always differs, and managedFields is costly to compare.
			w.below(fieldpath.Step{Name: f.name}, func() { w.structs(f.shape, x, y) })
		case f.whole.equal(x, y, 0):
		case f.name == "":
			w.differing(f.shape, x, y)
		default:
			w.below(fieldpath.Step{Name: f.name}, func() { w.differing(f.shape, x, y) })
		}
	}
}

func (w *walk) typedList(elem *shape, elements slice) list {
	l, condition := list{len: elements.len}, elem
	if elem.typ.Kind() == reflect.Pointer {
		condition = elem.elem
	}
	if condition != nil && condition.conditionType != nil && w.atConditions() {
		l.typeOf = func(i int) string {
			v := fieldpath.Deref(reflect.NewAt(elem.typ, elements.index(i, elem.typ.Size())))
			if !v.IsValid() {
				return ""
			}
			name, _ := v.FieldByIndexErr(condition.conditionType) // A nil inline struct leaves it invalid.
			return name.String()
		}
	}
	return l
}

func (w *walk) maps(s *shape, a, b unsafe.Pointer) {
	switch mapOp(s.typ) {
	case opStringMap:
		type texts = map[string]string
		entries(w, at[texts](a), at[texts](b), func(x, y string) bool { return x == y }, w.noteStrings)
	case opBytesMap:
		entries(w, at[map[string][]byte](a), at[map[string][]byte](b), bytes.Equal, func(_, _ []byte) { w.note() })
	default:
		addresses := func(m unsafe.Pointer) map[string]unsafe.Pointer {
			values := map[string]unsafe.Pointer{}
			for key, value := range reflect.NewAt(s.typ, m).Elem().Seq2() {
				values[key.String()] = address(value)
			}
			return values
		}
		entries(w, addresses(a), addresses(b), func(x, y unsafe.Pointer) bool { return s.elem.whole.equal(x, y, 0) },
			func(x, y unsafe.Pointer) { w.pointers(s.elem, x, y) })
	}
}
