package predicates_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/quietwatch/quietwatch/predicates"
)

// leaf is one value in an object's JSON. An object or a list is a leaf too, beside what it holds.
type leaf struct {
	at    place
	value any
}

// document is an object's JSON laid flat. Its keys hold list indexes, which places do not.
type document map[string]leaf

func (d document) add(key string, at place, v any) document {
	switch v := v.(type) {
	case map[string]any:
		d[key] = leaf{at, "{}"}
		for name, child := range v {
			d.add(key+"\n"+name, append(slices.Clip(at), name), child)
		}
	case []any:
		d[key] = leaf{at, "[]"}
		for i, child := range v {
			d.add(fmt.Sprint(key, "\n", i), append(slices.Clip(at), "*"), child)
		}
	default:
		d[key] = leaf{at, v}
	}
	return d
}

// differences returns the leaves that only one side has, or that differ.
func differences(a, b document) (leaves []leaf) {
	for _, pair := range [][2]document{{a, b}, {b, a}} {
		for key, l := range pair[0] {
			if other, ok := pair[1][key]; !ok || other.value != l.value {
				leaves = append(leaves, l)
			}
		}
	}
	return leaves
}

func (l leaf) under(names ...string) bool {
	return slices.Equal(l.at, names) || place(names).above(l.at)
}

func jsonOf(obj client.Object) (content map[string]any) {
	data, err := json.Marshal(obj)
	utilruntime.Must(err)
	utilruntime.Must(utiljson.Unmarshal(data, &content))
	return content
}

// withoutNoise copies what it changes.
func withoutNoise(content map[string]any) map[string]any {
	without := func(v any, names ...string) map[string]any {
		m, _ := v.(map[string]any)
		m = maps.Clone(m)
		maps.DeleteFunc(m, func(name string, _ any) bool { return slices.Contains(names, name) })
		return m
	}
	content = without(content, "apiVersion", "kind")
	content["metadata"] = without(content["metadata"], "resourceVersion", "managedFields")
	status := without(content["status"])
	if conditions, ok := status["conditions"].([]any); ok {
		conditions = slices.Clone(conditions)
		for i, c := range conditions {
			conditions[i] = without(c, "lastTransitionTime", "lastUpdateTime", "lastProbeTime", "lastHeartbeatTime")
		}
		slices.SortFunc(conditions, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		status["conditions"], content["status"] = conditions, status
	}
	return content
}

func hasStatus(d document) bool {
	zeros := []any{nil, "", "{}", "[]", false, int64(0)}
	for _, l := range d {
		if l.under("status") && (!slices.Contains(zeros, l.value) || slices.Contains(l.at, "*")) {
			return true
		}
	}
	return false
}

func TestVerdictsAgreeWithJSON(t *testing.T) {
	kinds := []client.Object{
		&corev1.Pod{}, &corev1.Service{}, &corev1.Secret{}, &corev1.ConfigMap{}, &corev1.Node{}, &appsv1.Deployment{},
		&corev1.PersistentVolumeClaim{}, &autoscalingv2.HorizontalPodAutoscaler{}, &networkingv1.NetworkPolicy{},
		&rbacv1.ClusterRole{},
	}
	seen := map[string]map[bool]int{}
	for seed := range int64(600) {
		e := newEditor(seed)
		before := kinds[int(seed)%len(kinds)].DeepCopyObject().(client.Object)
		e.filler.Fill(before)
		after := before.DeepCopyObject().(client.Object)
		changed := e.visit(reflect.ValueOf(after), nil, e.change)
		before.SetResourceVersion("1")
		after.SetResourceVersion("2")

		// The path is on the way to the edit, or anywhere in either object.
		path := changed[:1+e.Intn(len(changed))]
		if i := e.Intn(4); i < 2 {
			path = e.visit(reflect.ValueOf([]client.Object{before, after}[i]), nil, func(reflect.Value) {})
		}
		a, b := jsonOf(before), jsonOf(after)
		for _, v := range expectations(a, b, changed, path) {
			if v.rule.(Change).Validate(before) != nil && v.name == "conditions" {
				continue // The kind has none.
			}
			for _, pair := range [][2]client.Object{
				{before, after}, {&unstructured.Unstructured{Object: a}, &unstructured.Unstructured{Object: b}},
			} {
				var got bool
				if lines := logsOf(func() { got = passes(v.rule, pair[0], pair[1]) }); got != v.want || lines != nil {
					t.Errorf("seed %d, %T edited at %s: %s = %t %q", seed, pair[0], changed, v.rule, got, lines)
				}
			}
			if seen[v.name] == nil {
				seen[v.name] = map[bool]int{}
			}
			seen[v.name][v.want]++
		}
	}
	for name, counts := range seen {
		if counts[wakes] < 10 || counts[sleeps] < 10 {
			t.Errorf("%s was hardly tried: %v", name, counts)
		}
	}
}

// The rules without arguments are shared, as a controller shares them between events.
var (
	generation, desired, anything = GenerationChanged(), DesiredStateChanged(), AnythingChanged()
	status, conditions, lifecycle = StatusChanged(), ConditionChanged(), LifecycleOnly()
	labelled, annotated           = LabelChanged(), AnnotationChanged()
)

// expectations works out each rule's verdict from the JSON alone.
func expectations(a, b map[string]any, changed, path place) []verdict {
	flatA, flatB := document{}.add("", nil, a), document{}.add("", nil, b)
	raw := differences(flatA, flatB)
	var loud []leaf
	if len(raw) > 2 { // More than the resourceVersion.
		loud = differences(document{}.add("", nil, withoutNoise(a)), document{}.add("", nil, withoutNoise(b)))
	}
	in := func(names ...string) bool {
		return slices.ContainsFunc(loud, func(l leaf) bool { return l.under(names...) })
	}
	outside := func(places ...place) bool {
		return slices.ContainsFunc(loud, func(l leaf) bool {
			return !slices.ContainsFunc(places, func(p place) bool { return l.under(p...) })
		})
	}
	deleting := func(d document) bool { return d["\nmetadata\ndeletionTimestamp"].value != nil }
	fixed := in("metadata", "uid") || deleting(flatA) != deleting(flatB)
	life := fixed || in("metadata", "finalizers")
	verdicts := []verdict{
		{name: "generation", rule: generation,
			want: life || in("metadata", "generation") || outside(place{"metadata"}, place{"status"})},
		{name: "desired", rule: desired,
			want: life || outside(place{"status"}) || hasStatus(flatA) && !hasStatus(flatB)},
		{name: "anything", rule: anything, want: len(loud) > 0},
		{name: "status", rule: status, want: life || in("status")},
		{name: "conditions", rule: conditions, want: life || in("status", "conditions")},
		{name: "labels", rule: labelled, want: life || in("metadata", "labels")},
		{name: "annotations", rule: annotated, want: life || in("metadata", "annotations")},
		{name: "field", rule: FieldChanged(client.Object.GetLabels), want: life || in("metadata", "labels")},
		{name: "lifecycle", rule: lifecycle, want: life},
	}

	// An edit above the path may bring or take the path's parent. Then only a wake can be demanded, for a
	// value with something in it, since Go and JSON disagree on whether an empty one is there.
	exact := !changed.above(path)
	counts := func(l leaf) bool { return exact || !slices.Contains([]any{nil, "", "{}", "[]"}, l.value) }
	whole := path
	for whole[len(whole)-1] == "*" {
		whole = whole[:len(whole)-1]
	}
	want := life || slices.ContainsFunc(raw, func(l leaf) bool { return l.under(whole...) && counts(l) })
	if want || exact {
		verdicts = append(verdicts, verdict{name: "path", rule: PathChanged(path.String()), want: want})
	}
	if slices.Equal(path, place{"metadata", "finalizers"}) {
		life = fixed
	}
	want = life || slices.ContainsFunc(loud, func(l leaf) bool { return !l.under(whole...) && counts(l) })
	// Sorting by a field that differs pairs the conditions wrongly, so the JSON says too much there.
	if resorted := (place{"status", "conditions", "*"}).above(whole); (want || exact) && !resorted {
		verdicts = append(verdicts, verdict{name: "ignoring", rule: anything.Ignoring(path.String()), want: want})
	}
	return verdicts
}
