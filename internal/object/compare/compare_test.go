package compare_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

type private struct {
	small int8
	large int64
	pair  [2]string
	err   error
	hook  func()
	next  *private
	bag   map[string]any
}

func both[V any](a, b V) [2]bool { return [2]bool{compare.Equal(a, b), compare.Equal(b, a)} }

func TestEqual(t *testing.T) {
	noon, amount := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), resource.MustParse
	memory := func(s string) corev1.ResourceList { return corev1.ResourceList{"memory": amount(s)} }
	ring := func() *private { p := &private{}; p.next = p; return p }
	ringOfMaps := func() *private { p := &private{bag: map[string]any{}}; p.bag["self"] = p; return p }
	ringOfLists := func() []any { list := []any{nil}; list[0] = list; return list }
	type byName = map[string]private
	for want, cases := range map[bool]map[string][2]bool{
		true: {
			"nil and empty slices":     both(nil, []string{}),
			"nil and empty bytes":      both(nil, []byte{}),
			"nil and empty maps":       both(nil, map[string]string{}),
			"nil and empty other maps": both(nil, byName{}),
			"one instant in two zones": both(metav1.NewTime(noon), metav1.NewTime(noon.In(time.FixedZone("", 3600)))),
			"one amount in two units":  both(amount("1Gi"), amount("1024Mi")),
			"the same in a map":        both(memory("0.5"), memory("500m")),
			"maps of structs":          both(byName{"a": {large: 1}}, byName{"a": {large: 1}}),
			"unexported fields":        both(private{err: errors.New("a")}, private{err: errors.New("a")}),
		},
		false: {
			"nil and a pointer to zero":  both(nil, ptr.To(0)),
			"instants":                   both(noon, noon.Add(1)),
			"amounts":                    both(memory("1G"), memory("1Gi")),
			"orders":                     both([]int{1, 2}, []int{2, 1}),
			"keys of empty values":       both(map[string]string{"a": ""}, map[string]string{"b": ""}),
			"structs in maps":            both(byName{"a": {large: 1}}, byName{"a": {large: 2}}),
			"keys of structs":            both(byName{"a": {}}, byName{"a": {}, "b": {}}),
			"values under number keys":   both(map[int]bool{1: true}, map[int]bool{1: false}),
			"unexported numbers":         both(private{small: 1}, private{}),
			"numbers after padding":      both(private{large: 1 << 62}, private{}),
			"arrays":                     both(private{pair: [2]string{1: "a"}}, private{}),
			"interfaces":                 both(private{err: errors.New("a")}, private{err: errors.New("b")}),
			"types in an interface":      both[any](int64(1), []any{}),
			"functions":                  both(private{hook: func() {}}, private{hook: func() {}}),
			"cycles of pointers":         both(ring(), ring()),
			"cycles through a JSON map":  both(ringOfMaps(), ringOfMaps()),
			"cycles through a JSON list": both(ringOfLists(), ringOfLists()),
		},
	} {
		for name, got := range cases {
			if got != [2]bool{want, want} {
				t.Errorf("%s: equal each way = %v, want %t", name, got, want)
			}
		}
	}
}

func decode(text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	utilruntime.Must(utiljson.Unmarshal([]byte(text), &u.Object))
	return u
}

func TestWhereEachPartDiffers(t *testing.T) {
	conditions := func(list string) string { return `{"status":{"conditions":[` + list + `]}}` }
	const a, b = `{"type":"A"}`, `{"type":"B"}`
	ports := compare.Paths(fieldpath.MustParse("spec.ports[*].port")...)
	for _, c := range []struct {
		name    string
		part    *compare.Part
		a, b    string
		differs bool
		paths   []string // in the whole object
	}{
		{"absent and {}", compare.Content, `{"spec":{}}`, `{"spec":{"a":{}}}`, true, []string{"spec.a"}},
		{"absent and null", compare.Content, `{"spec":{}}`, `{"spec":{"a":null}}`, true, []string{"spec.a"}},
		{"keys", compare.Content, `{}`, `{"data":{"a":"x","b.c":"y"}}`, true, []string{"data[a]", "data[b.c]"}},
		{"a nested kind", compare.Content, `{"spec":{"kind":"A"}}`, `{"spec":{"kind":"B"}}`, true, []string{"spec.kind"}},
		{"outside content", compare.Content, `{}`, `{"kind":"A","metadata":{"name":"a"},"status":{"a":1}}`, false,
			[]string{"metadata.name", "status.a"}},
		{"condition order", compare.Status, conditions(a + "," + b), conditions(b + "," + a), false, nil},
		{"condition times", compare.Status, conditions(a), conditions(`{"type":"A","lastProbeTime":"x"}`), false, nil},
		{"repeated conditions", compare.Status, conditions(a + "," + a + "," + b), conditions(a + "," + b + "," + b), true,
			[]string{"status.conditions"}},
		{"a first condition", compare.Conditions("A"), `{}`, conditions(a), true, []string{"status.conditions"}},
		{"another first condition", compare.Conditions("A"), `{}`, conditions(b), false, []string{"status.conditions"}},
		{"elements", ports, `{"spec":{"ports":[{"port":1},{"port":2}]}}`, `{"spec":{"ports":[{"port":2},{"port":1}]}}`,
			true, []string{"spec.ports[*].port"}},
		{"beside the path", ports, `{}`, `{"spec":{"ports":[{"name":"a"}]}}`, false, []string{"spec.ports"}},
	} {
		for _, pair := range [][2]string{{c.a, c.b}, {c.b, c.a}} {
			x, y := decode(pair[0]), decode(pair[1])
			changes, more := compare.Changes(x, y, 5)
			paths := compare.Texts(changes)
			if differs := c.part.Differs(x, y); differs != c.differs || more || !slices.Equal(paths, c.paths) {
				t.Errorf("%s: differs = %t at %q, want %t at %q", c.name, differs, paths, c.differs, c.paths)
			}
		}
	}
}

func TestConditionsThatAreNotAList(t *testing.T) {
	type status struct {
		Conditions struct{ Ready bool } `json:"conditions"`
	}
	type kind struct {
		metav1.PartialObjectMetadata `json:",inline"`
		Status                       *status `json:"status"`
	}
	ready := &kind{Status: &status{}}
	ready.Status.Conditions.Ready = true
	if !compare.Conditions().Differs(&kind{}, ready) {
		t.Error("their arrival was missed")
	}
}
