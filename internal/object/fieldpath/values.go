package fieldpath

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
)

// Root is the value that paths into obj start from.
func Root(obj runtime.Object) reflect.Value {
	if u, ok := obj.(runtime.Unstructured); ok {
		return reflect.ValueOf(u.UnstructuredContent())
	}
	return reflect.ValueOf(obj)
}

// Deref strips pointers and interfaces. Nil gives the invalid Value, which stands for "absent" throughout.
func Deref(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

// Child returns a struct's field or a map's entry.
func Child(v reflect.Value, name string) reflect.Value {
	switch v = Deref(v); {
	case v.Kind() == reflect.Struct:
		if index, ok := fields(v.Type())[name]; ok {
			field, _ := v.FieldByIndexErr(index) // A nil inline struct leaves it absent.
			return field
		}
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return v.MapIndex(reflect.ValueOf(name).Convert(v.Type().Key()))
	}
	return reflect.Value{}
}

// Text returns the string in a struct's field or a map's entry, or "".
func Text(v reflect.Value, name string) string {
	if child := Deref(Child(v, name)); child.Kind() == reflect.String {
		return child.String()
	}
	return ""
}

// Walk visits each value present at the path. It fails where the object's shape does not fit the path.
func (p Path) Walk(v reflect.Value, visit func(reflect.Value) error) error {
	v = Deref(v)
	switch kind := v.Kind(); {
	case !v.IsValid():
		return nil
	case len(p) == 0:
		return visit(v)
	case p[0].Each && (kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map):
		for _, element := range v.Seq2() {
			if err := p[1:].Walk(element, visit); err != nil {
				return err
			}
		}
		return nil
	case !p[0].Each && (kind == reflect.Struct || kind == reflect.Map) && !Opaque(v.Type()):
		return p[1:].Walk(Child(v, p[0].Name), visit)
	}
	return fmt.Errorf("cannot follow %s into a %s", p, v.Type())
}
