package predicates

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/advice"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// maxConditionDepth limits how deep findConditions searches an object.
const maxConditionDepth = 6

// asking returns a function that passes a probe to each part of a combined rule.
func asking(parts ...func(client.Object) error) func(*advice.Probe) {
	return func(probe *advice.Probe) { _ = all(parts...)(probe) }
}

func needsNamespace(name string) func(*advice.Probe) {
	return func(probe *advice.Probe) {
		if namespaced, err := probe.Namespaced(); err != nil {
			probe.Undecided = true
		} else if !namespaced {
			probe.Warnings[name] = "matches no object, because the kind is cluster-scoped. Use Named or Labeled instead"
		}
	}
}

func needsStatus(probe *advice.Probe) {
	if probe.Typed == nil || object.IsMetadata(probe.Object) || compare.EncodesItself(probe.Typed) {
		return
	}
	if resolves(fieldpath.MustParse("status"))(probe.Typed) != nil {
		probe.Warnings["StatusChanged()"] = "passes no update, because the kind has no status. " +
			"Use AnythingChanged() or PathChanged instead"
	}
}

// needsConditions checks only unstructured objects. Validate has already rejected a Go type without status.conditions.
func needsConditions(name string) func(*advice.Probe) {
	return func(probe *advice.Probe) {
		u, ok := probe.Object.(runtime.Unstructured)
		if !ok {
			return
		}
		status, _ := u.UnstructuredContent()["status"].(map[string]any)
		if status["conditions"] != nil {
			return
		}
		if path := findConditions(u.UnstructuredContent(), nil); path == nil {
			probe.Undecided = true
		} else {
			probe.Warnings[name] = fmt.Sprintf("looks only at status.conditions, but an object has its conditions "+
				"at %s. Use PathChanged for that path instead", path)
		}
	}
}

// findConditions returns the path of a list named conditions, outside metadata and spec, or nil.
func findConditions(value any, at fieldpath.Path) fieldpath.Path {
	if len(at) > maxConditionDepth || at.Is("metadata") || at.Is("spec") {
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if found := findConditions(value[key], append(at, fieldpath.Step{Name: key})); found != nil {
				return found
			}
		}
	case []any:
		if strings.EqualFold(at[len(at)-1].Name, "conditions") {
			return at
		}
		for _, element := range value {
			if found := findConditions(element, append(at, fieldpath.Step{Each: true})); found != nil {
				return found
			}
		}
	}
	return nil
}
