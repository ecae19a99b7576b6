package predicates_test

import (
	"fmt"
	"math/rand"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"
)

// editor fills objects and edits them at random. It makes only values that JSON tells apart, so no empty
// slice, and no time finer than a second.
type editor struct {
	*rand.Rand
	filler *randfill.Filler
}

func newEditor(seed int64) editor {
	return editor{rand.New(rand.NewSource(seed)), randfill.NewWithSeed(seed).NilChance(0.4).NumElements(1, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = fmt.Sprint("s", c.Intn(1000)) },
		func(t *metav1.Time, c randfill.Continue) { *t = metav1.Unix(1+c.Int63n(1<<31), 0) },
		func(t *metav1.MicroTime, c randfill.Continue) { t.Time = metav1.Unix(1+c.Int63n(1<<31), 0).Time },
		func(q *resource.Quantity, c randfill.Continue) { *q = resource.MustParse(fmt.Sprint(c.Intn(999), "m")) },
		func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31()) },
		func(f *metav1.FieldsV1, c randfill.Continue) {
			_ = f.UnmarshalJSON(fmt.Appendf(nil, `{"%d":{}}`, c.Int()))
		},
		func(r *runtime.RawExtension, c randfill.Continue) { r.Raw = fmt.Appendf(nil, `{"n":%d}`, c.Int31()) },
	)}
}

// place is a path as JSON names, with * for every element.
type place []string

func (p place) String() string {
	text := p[0]
	for _, name := range p[1:] {
		if name == "*" {
			text += "[*]"
		} else {
			text += fmt.Sprintf("[%q]", name)
		}
	}
	return text
}

func (p place) above(other place) bool { return len(p) < len(other) && slices.Equal(p, other[:len(p)]) }

// visit goes down to a random field, calls act on it, and returns its place.
func (e editor) visit(v reflect.Value, at place, act func(reflect.Value)) place {
	_, ownJSON := reflect.New(v.Type()).Interface().(interface{ MarshalJSON() ([]byte, error) })
	_, pointsAtOwnJSON := v.Interface().(interface{ MarshalJSON() ([]byte, error) })
	switch kind := v.Kind(); {
	case len(at) > 0 && (ownJSON || pointsAtOwnJSON || e.Intn(8) == 0):
	case kind == reflect.Pointer && !v.IsNil():
		return e.visit(v.Elem(), at, act)
	case kind == reflect.Struct && v.NumField() > 0:
		return e.visitField(v, at, act)
	case kind == reflect.Slice && v.Len() > 0 && v.Type().Elem().Kind() != reflect.Uint8:
		return e.visit(v.Index(e.Intn(v.Len())), append(at, "*"), act)
	case kind == reflect.Map && v.Len() > 0:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		key, entry := keys[e.Intn(len(keys))], reflect.New(v.Type().Elem()).Elem()
		entry.Set(v.MapIndex(key))
		defer v.SetMapIndex(key, entry)
		return e.visit(entry, append(at, key.String()), act)
	}
	act(v)
	return at
}

func (e editor) visitField(v reflect.Value, at place, act func(reflect.Value)) place {
	i := e.Intn(v.NumField())
	if conditions, ok := v.Type().FieldByName("Conditions"); ok && e.Intn(2) == 0 { // Where the noise is.
		i = conditions.Index[0]
		if e.Intn(3) == 0 {
			act(v.Field(i))
			return append(at, "conditions")
		}
	}
	name, _, _ := strings.Cut(v.Type().Field(i).Tag.Get("json"), ",")
	if name == "" {
		return e.visitField(v.Field(i), at, act)
	}
	return e.visit(v.Field(i), append(at, name), act)
}

// change clears, reorders or refills a field.
func (e editor) change(v reflect.Value) {
	switch choice := e.Intn(4); {
	case choice == 0:
		v.SetZero()
	case choice <= 2 && v.Kind() == reflect.Slice && v.Len() > 1:
		reflect.Swapper(v.Interface())(0, 1)
	default:
		e.filler.Fill(v.Addr().Interface())
	}
}
