package fieldpath

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Graft returns onto with the values of from at the paths. It modifies neither object. The result shares all other
// fields with onto, so it must not be modified either. Where the two differ in structure above a path, onto is kept.
func Graft(onto, from client.Object, paths ...Path) client.Object {
	root := Root(onto)
	for _, path := range paths {
		root = graft(root, Root(from), path.Whole(), path.InMetadata() || path[0].Name == "status")
	}
	if _, ok := onto.(runtime.Unstructured); !ok {
		return root.Interface().(client.Object)
	}
	result := shallowCopy(reflect.ValueOf(onto).Elem()).Addr().Interface().(client.Object)
	result.(runtime.Unstructured).SetUnstructuredContent(root.Interface().(map[string]any))
	return result
}

// graft does the work of Graft for one path. If holder is set, a map that one side lacks counts as empty there, because
// such a map only holds entries, and its presence alone means nothing.
func graft(onto, from reflect.Value, p Path, holder bool) reflect.Value {
	if len(p) == 0 {
		return from
	}
	if onto.Kind() == reflect.Interface {
		onto = onto.Elem()
	}
	if from.Kind() == reflect.Interface {
		from = from.Elem()
	}
	if !onto.IsValid() || !from.IsValid() {
		return graftOneSided(onto, from, p, holder)
	}
	if onto.Type() != from.Type() || Opaque(onto.Type()) {
		return onto
	}
	switch onto.Kind() {
	case reflect.Pointer:
		if onto.IsNil() || from.IsNil() {
			return onto
		}
		return shallowCopy(graft(onto.Elem(), from.Elem(), p, holder)).Addr()
	case reflect.Struct:
		if index, ok := fields(onto.Type())[p[0].Name]; ok {
			return graftField(onto, from, index, p[1:], holder)
		}
	case reflect.Map:
		return graftMap(onto, from, p, holder)
	case reflect.Slice:
		if p[0].Each {
			result := reflect.AppendSlice(reflect.Zero(onto.Type()), onto)
			for i := range min(onto.Len(), from.Len()) {
				set(result.Index(i), graft(onto.Index(i), from.Index(i), p[1:], holder))
			}
			return result
		}
	}
	return onto
}

func graftOneSided(onto, from reflect.Value, p Path, holder bool) reflect.Value {
	switch {
	case !holder && !p[0].Key:
	case from.Kind() == reflect.Map:
		if result := graftMap(reflect.Zero(from.Type()), from, p, holder); result.Len() > 0 {
			return result
		}
	case onto.Kind() == reflect.Map && onto.Len() > 0:
		if result := graftMap(onto, reflect.Zero(onto.Type()), p, holder); result.Len() > 0 {
			return result
		}
		return reflect.Value{}
	}
	return onto
}

func graftField(onto, from reflect.Value, index []int, p Path, holder bool) reflect.Value {
	if len(index) == 0 {
		return graft(onto, from, p, holder)
	}
	if onto.Kind() == reflect.Pointer { // An inline struct.
		if onto.IsNil() || from.IsNil() {
			return onto
		}
		return shallowCopy(graftField(onto.Elem(), from.Elem(), index, p, holder)).Addr()
	}
	result := shallowCopy(onto)
	if field := result.Field(index[0]); field.CanSet() {
		set(field, graftField(field, from.Field(index[0]), index[1:], p, holder))
	}
	return result
}

func graftMap(onto, from reflect.Value, p Path, holder bool) reflect.Value {
	keys := onto.MapKeys()
	result := reflect.MakeMapWithSize(onto.Type(), len(keys))
	for _, key := range keys {
		result.SetMapIndex(key, onto.MapIndex(key))
	}
	if !p[0].Each {
		if onto.Type().Key().Kind() != reflect.String {
			return onto
		}
		keys = []reflect.Value{reflect.ValueOf(p[0].Name).Convert(onto.Type().Key())}
	}
	for _, key := range keys {
		if p[0].Each && !from.MapIndex(key).IsValid() {
			continue // A new entry is a change, whatever it holds.
		}
		result.SetMapIndex(key, graft(onto.MapIndex(key), from.MapIndex(key), p[1:], holder))
	}
	return result
}

func set(place, v reflect.Value) {
	if v.IsValid() {
		place.Set(v)
	} else {
		place.SetZero()
	}
}

func shallowCopy(v reflect.Value) reflect.Value {
	result := reflect.New(v.Type()).Elem()
	result.Set(v)
	return result
}
