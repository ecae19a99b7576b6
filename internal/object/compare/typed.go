package compare

import (
	"bytes"
	"math"
	"reflect"
	"time"
	"unsafe"

	"k8s.io/apimachinery/pkg/api/resource"
)

// maxDepth is deeper than any JSON object can be. It ends the comparison if unexported fields form a cycle.
const maxDepth = 30_000

// at reads the T at p. A plan only asks for the type that reflection found there, or one of its layout.
func at[T any](p unsafe.Pointer) T { return *(*T)(p) }

// equal compares two values of the plan's type. It lets neither pointer escape, so callers need not allocate.
func (p *plan) equal(a, b unsafe.Pointer, depth int) bool {
	if depth > maxDepth {
		return false
	}
	for i := range p.steps {
		s := &p.steps[i]
		x, y := unsafe.Add(a, s.offset), unsafe.Add(b, s.offset)
		// Nearly all fields are of these three kinds, and most are empty.
		switch s.op {
		case opString:
			if at[string](x) != at[string](y) {
				return false
			}
		case opPointer:
			px, py := at[unsafe.Pointer](x), at[unsafe.Pointer](y)
			if px != py && !s.equalPointers(px, py, depth) {
				return false
			}
		case opSlice:
			sx, sy := at[slice](x), at[slice](y)
			if sx.len != sy.len {
				return false
			}
			for j := range sx.len {
				if !s.elem.equal(sx.index(j, s.size), sy.index(j, s.size), depth+1) {
					return false
				}
			}
		default:
			if !s.equal(x, y, depth) {
				return false
			}
		}
	}
	return true
}

type slice struct {
	data   unsafe.Pointer
	len, _ int
}

func (s slice) index(i int, size uintptr) unsafe.Pointer { return unsafe.Add(s.data, uintptr(i)*size) }

func (s *step) equal(x, y unsafe.Pointer, depth int) bool {
	switch s.op {
	case opBytes:
		return bytes.Equal(unsafe.Slice((*byte)(x), s.size), unsafe.Slice((*byte)(y), s.size))
	case opByteSlice:
		return bytes.Equal(at[[]byte](x), at[[]byte](y))
	case opPartialSlice:
		return s.equalPartialSlices(at[slice](x), at[slice](y), depth)
	case opTime:
		return at[time.Time](x).Equal(at[time.Time](y))
	case opQuantity:
		return equalQuantities(at[resource.Quantity](x), at[resource.Quantity](y), nil)
	case opStringMap:
		return equalMaps(at[map[string]string](x), at[map[string]string](y), s.node, equalStrings, never)
	case opBytesMap:
		return equalMaps(at[map[string][]byte](x), at[map[string][]byte](y), s.node, equalBytes, never)
	case opQuantityMap:
		type quantities = map[string]resource.Quantity
		return equalMaps(at[quantities](x), at[quantities](y), s.node, equalQuantities, never)
	case opJSONMap:
		return equalJSONMaps(at[map[string]any](x), at[map[string]any](y), s.node, depth)
	case opMap:
		mx, my := at[unsafe.Pointer](x), at[unsafe.Pointer](y)
		return mx == my || s.equalOtherMaps(heapValue(s.typ, mx), heapValue(s.typ, my), depth)
	case opAny:
		return equalAny(at[any](x), at[any](y), s.node, depth+1)
	case opInterface:
		return equalAny(unwrap(s.typ, at[iface](x)), unwrap(s.typ, at[iface](y)), everything, depth+1)
	default: // Functions cannot be compared.
		return at[unsafe.Pointer](x) == nil && at[unsafe.Pointer](y) == nil
	}
}

func (s *step) equalPointers(x, y unsafe.Pointer, depth int) bool {
	if x != nil && y != nil {
		return s.elem.equal(x, y, depth+1)
	}
	if x == nil {
		x = y
	}
	return !s.node.all && s.node.vacant(reflect.NewAt(s.typ.Elem(), x))
}

func (s *step) equalPartialSlices(x, y slice, depth int) bool {
	value := func(of slice, i int) reflect.Value { return reflect.NewAt(s.typ.Elem(), of.index(i, s.size)) }
	same := func(i, j int) bool { return s.elem.equal(x.index(i, s.size), y.index(j, s.size), depth+1) }
	if s.node.unordered {
		return equalUnordered(x.len, y.len, same,
			func(i int) bool { return len(s.node.types) == 0 || s.node.counts(value(x, i)) },
			func(j int) bool { return len(s.node.types) == 0 || s.node.counts(value(y, j)) })
	}
	longer := x
	if y.len > x.len {
		longer = y
	}
	return equalOrdered(x.len, y.len, same, func(i int) bool { return s.node.element().vacant(value(longer, i)) })
}

func (s *step) equalOtherMaps(x, y reflect.Value, depth int) bool {
	for key, entry := range y.Seq2() {
		if !x.MapIndex(key).IsValid() && !s.node.lacking(key.String(), entry) {
			return false
		}
	}
	for key, entry := range x.Seq2() {
		elem, named := s.children[key.String()]
		if !named {
			elem = s.elem
		}
		if other := y.MapIndex(key); other.IsValid() {
			if !elem.equal(address(entry), address(other), depth+1) {
				return false
			}
		} else if !s.node.lacking(key.String(), entry) {
			return false
		}
	}
	return true
}

// lacking reports whether a map with this entry equals one without it.
func (n *node) lacking(key string, entry reflect.Value) bool {
	child := n.child(key)
	return child == nothing || !child.all && child.vacant(entry)
}

type iface [2]unsafe.Pointer

func unwrap(t reflect.Type, words iface) any {
	if words[0] == nil {
		return nil
	}
	return heapValue(t, words).Interface()
}

// heapValue returns a reflect.Value of a copy of v, because any value passed to reflection escapes to the heap.
func heapValue[T any](t reflect.Type, v T) reflect.Value {
	return reflect.NewAt(t, unsafe.Pointer(&v)).Elem()
}

func address(v reflect.Value) unsafe.Pointer {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p.UnsafePointer()
}

func equalStrings(a, b string, _ *node) bool { return a == b }
func equalBytes(a, b []byte, _ *node) bool   { return bytes.Equal(a, b) }

// equalQuantities takes copies, since Cmp may rewrite its receiver.
func equalQuantities(a, b resource.Quantity, _ *node) bool {
	if a == b || a.IsZero() || b.IsZero() {
		return a == b || a.IsZero() && b.IsZero()
	}
	// Cmp writes out every digit, which takes seconds for 1e20000000.
	return ordinary(&a) && ordinary(&b) && a.Cmp(b) == 0
}

func ordinary(q *resource.Quantity) bool {
	size := math.Abs(q.AsApproximateFloat64())
	return size > 1e-100 && size < 1e100
}

func never[V any](V, *node) bool { return false }
