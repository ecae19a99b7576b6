package interpret

import (
	"slices"
	"strconv"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

// rulePasses is the answer of one of quietwatch's rules. It is known only for a change of the status.
func (m *machine) rulePasses(p *combination, event value) value {
	if m.update.Changes != Status || m.update.objectType == partialObject {
		return nil
	}
	switch p.operator {
	case "GenerationChanged", "DesiredStateChanged", "LabelChanged", "AnnotationChanged":
		return no // These also see through the generation of a kind that has no status subresource.
	case "PathChanged":
		paths, allKnown := pathsOf(p.parts[0])
		if allKnown && !slices.ContainsFunc(paths, func(path string) bool {
			return !strings.HasPrefix(path, "spec") && !strings.HasPrefix(path, "metadata.labels") &&
				!strings.HasPrefix(path, "metadata.annotations")
		}) {
			return no
		}
	case "FieldChanged", "FeatureFlagChanged":
		of := func(side string) value {
			return m.call(p.parts[0], call{args: []value{m.field(event, side, ir.Site{})}})
		}
		return not(equal(of("ObjectOld"), of("ObjectNew")))
	case "Change.Ignoring":
		paths, _ := pathsOf(p.parts[1])
		if m.passes(p.parts[0], event) == no || slices.Contains(paths, "status") || slices.Contains(paths, m.update.Path) {
			return no
		}
	}
	return nil
}

// pathsOf returns the strings in a list that are known.
func pathsOf(v value) (paths []string, all bool) {
	items, all := itemsOf(v)
	for _, item := range items {
		text, _ := item.(constant)
		if path, err := strconv.Unquote(string(text)); err == nil {
			paths = append(paths, strings.TrimSpace(path))
		}
	}
	return paths, all && len(paths) == len(items)
}
