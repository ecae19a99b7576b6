package predicates

import (
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/kindcheck"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// StatusChanged passes an update that changes the status in more than noise.
//
// A controller that writes this status wakes itself once for each real change. On a metadata-only object, StatusChanged
// passes every update. This module's builder rejects it for a kind that has no status.
func StatusChanged() Change {
	change := newChange("StatusChanged()", nil, hidden(compare.Status))
	change.kindChecks = kindcheck.New(needsStatus)
	return change
}

// ConditionChanged passes an update that adds or removes a condition of one of these types, or changes more than its
// timestamps. With no types, every condition counts. Types are not case-sensitive.
//
// It looks only at status.conditions. On a metadata-only object, it passes every update.
func ConditionChanged(types ...string) Change {
	name, trimmed := call("ConditionChanged", types...), make([]string, len(types))
	for i, text := range types {
		trimmed[i] = strings.TrimSpace(text)
		if trimmed[i] == "" || strings.ContainsAny(text, "*,") {
			return invalid(name, fmt.Errorf(
				"%s: %q is not a condition type (pass each exact type as a separate argument, or no types to "+
					"match all)", name, text))
		}
	}
	check := resolves(fieldpath.MustParse("status.conditions"))
	change := newChange(name, check, hidden(compare.Conditions(trimmed...)))
	change.kindChecks = needsConditions(name)
	return change
}

// hidden compares a part that metadata-only objects do not show.
func hidden(part *compare.Part) func(before, after client.Object) bool {
	return func(before, after client.Object) bool { return object.IsMetadata(after) || part.Differs(before, after) }
}
