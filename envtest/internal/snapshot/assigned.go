package snapshot

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// WithoutAssigned returns a copy without the fields to which Kubernetes gives a new value at each creation or rollout.
func WithoutAssigned(obj *unstructured.Unstructured) *unstructured.Unstructured {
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
	case "Deployment.apps":
		remove("metadata", "annotations", "deployment.kubernetes.io/revision")
		if len(obj.GetAnnotations()) == 0 {
			remove("metadata", "annotations")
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

// WithoutNodePorts returns a Service without the ports that the API server may have chosen.
func WithoutNodePorts(obj *unstructured.Unstructured) *unstructured.Unstructured {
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

// View is how an object is seen in a comparison. It may change its argument.
type View func(*unstructured.Unstructured) *unstructured.Unstructured

// Exactly leaves an object as it is.
func Exactly(obj *unstructured.Unstructured) *unstructured.Unstructured { return obj }

// WithoutClocks takes times and generations out of its texts.
func WithoutClocks(obj *unstructured.Unstructured) *unstructured.Unstructured {
	replaceTexts(obj.Object, TextWithoutClocks)
	return obj
}

// TextWithoutClocks takes times and generations out of a text.
func TextWithoutClocks(text string) string { return clockText.ReplaceAllLiteralString(text, "") }

// IsGeneration reports whether a path or a key names a generation.
func IsGeneration(path string) bool { return generationPath.MatchString(path) }

// WithOwnerUIDs returns a copy whose owners have other UIDs.
func WithOwnerUIDs(obj *unstructured.Unstructured, replacements map[types.UID]types.UID) *unstructured.Unstructured {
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
func (all Versions) renewIdentities(obj *unstructured.Unstructured) *unstructured.Unstructured {
	var pairs []string
	for _, v := range all {
		if v.Original == nil || v.Current == nil {
			continue
		}
		for _, field := range [][]string{{"metadata", "uid"}, {"metadata", "resourceVersion"}, {"spec", "clusterIP"}} {
			before, _, _ := unstructured.NestedString(v.Original.Object, field...)
			if after, _, _ := unstructured.NestedString(v.Current.Object, field...); before != "" && before != after {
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
