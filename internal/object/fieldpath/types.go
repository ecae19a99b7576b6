package fieldpath

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/quietwatch/quietwatch/internal/suggest"
)

var (
	fieldsByType sync.Map // reflect.Type to map[string][]int

	// scalars are structs in Go and single values in JSON.
	scalars = []reflect.Type{
		reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime](), reflect.TypeFor[metav1.Duration](),
		reflect.TypeFor[resource.Quantity](), reflect.TypeFor[intstr.IntOrString](),
	}
)

// JSONName returns the field's name in JSON, or "" if it has none. For an inline field, its own fields appear instead.
func JSONName(f reflect.StructField) (name string, inline bool) {
	name, _, _ = strings.Cut(f.Tag.Get("json"), ",")
	switch {
	case f.Anonymous && name == "" && Indirect(f.Type).Kind() == reflect.Struct:
		return "", true
	case name == "-" || !f.IsExported():
		return "", false
	}
	return cmp.Or(name, f.Name), false
}

// Opaque reports whether t writes its own JSON, so that its Go fields say nothing of the paths inside it.
func Opaque(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) && !p.Implements(reflect.TypeFor[metav1.Object]())
}

// Indirect strips pointers from t.
func Indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// Field finds a struct's field by its JSON name.
func Field(t reflect.Type, name string) (reflect.StructField, bool) {
	index, ok := fields(t)[name]
	if !ok {
		return reflect.StructField{}, false
	}
	return t.FieldByIndex(index), true
}

func fields(t reflect.Type) map[string][]int {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(map[string][]int)
	}
	found := map[string][]int{}
	collect(found, t, nil, nil)
	fieldsByType.Store(t, found)
	return found
}

func collect(found map[string][]int, t reflect.Type, prefix []int, within []reflect.Type) {
	if slices.Contains(within, t) {
		return
	}
	for i := range t.NumField() {
		f := t.Field(i)
		index := slices.Concat(prefix, f.Index)
		name, inline := JSONName(f)
		if inline {
			collect(found, Indirect(f.Type), index, append(within, t))
		} else if other, taken := found[name]; name != "" && (!taken || len(index) < len(other)) {
			found[name] = index
		}
	}
}

// Resolve checks the path against obj's Go type and returns the type at its end. That is nil where Go
// cannot tell: in unstructured objects, in free-form fields, and outside a metadata-only object's metadata.
func (p Path) Resolve(obj runtime.Object) (reflect.Type, error) {
	t := reflect.TypeOf(obj)
	switch obj.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata:
		if !p.InMetadata() {
			return nil, nil
		}
		t = reflect.TypeFor[metav1.PartialObjectMetadata]()
	}
	for i, step := range p {
		t = Indirect(t)
		if t.Kind() == reflect.Interface || Opaque(t) && !slices.Contains(scalars, t) {
			return nil, nil
		}
		var err error
		if t, err = descend(t, step, p[:i]); err != nil {
			return nil, fmt.Errorf("path %q: %w", p, err)
		}
	}
	return t, nil
}

func descend(t reflect.Type, step Step, at Path) (reflect.Type, error) {
	switch kind := t.Kind(); {
	case kind == reflect.Map:
		return t.Elem(), nil
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() != reflect.Uint8:
		if !step.Each {
			return nil, fmt.Errorf("%s is a list (write %s[*])", at, at)
		}
		return t.Elem(), nil
	case kind != reflect.Struct || slices.Contains(scalars, t):
		return nil, fmt.Errorf("%s is a single value (%s), with nothing below it", at, t)
	case step.Each:
		return nil, fmt.Errorf("%s is not a list or a map (remove the [*])", at)
	}
	if f, ok := Field(t, step.Name); ok {
		return f.Type, nil
	}
	names := slices.Collect(maps.Keys(fields(t)))
	return nil, fmt.Errorf("%s has no field %q%s", t, step.Name, suggest.Hint(step.Name, names))
}
