package predicates

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quietwatch/quietwatch/internal/kindcheck"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// maxConditionDepth limits how deep findConditions searches an object.
const maxConditionDepth = 6

// kindChecks are the checks of a Change or a Scope that only the builder can make.
type kindChecks = kindcheck.Checks

func needsNamespace(name string) kindChecks {
	return kindcheck.New(func(kind kindcheck.Kind) (bool, error) {
		if namespaced, unknown := kind.Namespaced(); unknown != nil || namespaced {
			return unknown == nil, nil
		}
		return true, fmt.Errorf("%s matches no object, because the kind is cluster-scoped (use Named or Labeled)", name)
	})
}

func needsStatus(kind kindcheck.Kind) (decided bool, _ error) {
	if kind.Typed == nil || object.IsMetadata(kind.Object) || compare.EncodesItself(kind.Typed) ||
		resolves(fieldpath.MustParse("status"))(kind.Typed) == nil {
		return true, nil
	}
	return true, errors.New("StatusChanged() passes no update, because the kind has no status " +
		"(use AnythingChanged() or PathChanged)")
}

// needsConditions checks only unstructured objects. Validate has already rejected a Go type without status.conditions.
func needsConditions(name string) kindChecks {
	return kindcheck.New(func(kind kindcheck.Kind) (bool, error) {
		u, ok := kind.Object.(runtime.Unstructured)
		if !ok {
			return true, nil
		}
		status, _ := u.UnstructuredContent()["status"].(map[string]any)
		if status["conditions"] != nil {
			return true, nil
		}
		path := findConditions(u.UnstructuredContent(), nil)
		if path == nil {
			return false, nil
		}
		return true, fmt.Errorf("%s looks only at status.conditions, but an object has its conditions at %s "+
			"(use PathChanged for that path)", name, path)
	})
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
