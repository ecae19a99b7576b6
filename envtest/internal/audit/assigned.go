package audit

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// withoutAssigned returns a copy without the fields to which the API server gives a new value at each creation.
func withoutAssigned(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	remove := func(fields ...string) { unstructured.RemoveNestedField(obj.Object, fields...) }
	remove("metadata", "uid")
	remove("metadata", "creationTimestamp")
	spec, _ := obj.Object["spec"].(map[string]any)
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Service":
		if spec["clusterIP"] != "None" {
			remove("spec", "clusterIP")
			remove("spec", "clusterIPs")
		}
	case "Job.batch":
		if spec["manualSelector"] == true {
			break
		}
		remove("spec", "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			remove("metadata", "labels", label)
			remove("spec", "template", "metadata", "labels", label)
		}
	}
	return obj
}

func withoutNodePorts(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if obj.GroupVersionKind().GroupKind().String() != "Service" {
		return obj
	}
	obj = obj.DeepCopy()
	spec, _ := obj.Object["spec"].(map[string]any)
	delete(spec, "healthCheckNodePort")
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		delete(fields, "nodePort")
	}
	return obj
}

// These move on by themselves, and an operator that writes them cannot be made to go back.
var (
	generationPath = regexp.MustCompile(`((\b|_)generation|Generation)["\]]*$`)
	clockText      = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?|(?i:generation)\W{0,3}\d+`)
)

// view is how an object is seen in a comparison. It may change its argument.
type view func(*unstructured.Unstructured) *unstructured.Unstructured

func exactly(obj *unstructured.Unstructured) *unstructured.Unstructured { return obj }

func withoutClocks(obj *unstructured.Unstructured) *unstructured.Unstructured {
	replaceTexts(obj.Object, func(text string) string { return clockText.ReplaceAllLiteralString(text, "") })
	return obj
}

func withOwnerUIDs(obj *unstructured.Unstructured, replacements map[types.UID]types.UID) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	owners := obj.GetOwnerReferences()
	for i := range owners {
		owners[i].UID = cmp.Or(replacements[owners[i].UID], owners[i].UID)
	}
	obj.SetOwnerReferences(owners)
	return obj
}

// renewIdentities returns a copy in which each text that was an object's UID, resourceVersion or cluster IP has that
// object's present one. Operators copy those into annotations and status.
func renewIdentities(obj *unstructured.Unstructured, all []version) *unstructured.Unstructured {
	var pairs []string
	for _, v := range all {
		if v.original == nil || v.current == nil {
			continue
		}
		for _, field := range [][]string{{"metadata", "uid"}, {"metadata", "resourceVersion"}, {"spec", "clusterIP"}} {
			before, _, _ := unstructured.NestedString(v.original.Object, field...)
			if after, _, _ := unstructured.NestedString(v.current.Object, field...); before != "" && before != after {
				pairs = append(pairs, before, after)
			}
		}
	}
	obj = obj.DeepCopy()
	replaceTexts(obj.Object, func(text string) string {
		for pair := range slices.Chunk(pairs, 2) {
			if strings.Contains(text, pair[0]) { // Only whole words count, since a resourceVersion is a short number.
				text = regexp.MustCompile(`\b`+regexp.QuoteMeta(pair[0])+`\b`).ReplaceAllLiteralString(text, pair[1])
			}
		}
		return text
	})
	return obj
}

// replaceTexts changes a JSON value in place, and returns it.
func replaceTexts(value any, replace func(string) string) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case map[string]any:
		for key, entry := range value {
			value[key] = replaceTexts(entry, replace)
		}
	case []any:
		for i, element := range value {
			value[i] = replaceTexts(element, replace)
		}
	}
	return value
}
