package envtest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Report is what [Operator.Audit] found. It prints as advice, and holds paths, never values.
type Report struct {
	// Tried counts the edits. Refused counts those of them that the API server rejected or silently dropped.
	Tried, Refused int
	// Missed are edits after which a forced reconcile had work to do.
	Missed []Finding
	// Wasted are edits that woke a controller, which changed nothing in the cluster.
	Wasted []Finding
	// Restless are fields that a controller changes on every run. Such changes are no sign of a miss.
	Restless []Finding
}

// Finding is a controller and a field: the edited one or, in [Report.Restless], the written one. There, an object
// that comes or goes has no Path, and one that is created has no name.
type Finding struct {
	Controller string
	Kind       schema.GroupVersionKind
	Object     client.ObjectKey
	Path       string
}

// String names, for each finding, the controller, the path and what to do. It cuts each list at 50.
func (r Report) String() string {
	return r.misses() + section("Restless", r.Restless, func(f Finding) string {
		return fmt.Sprintf("controller %q changes %s on every run: write only what differs", f.Controller, f.field())
	}) + section("Wasted", r.Wasted, func(f Finding) string {
		return fmt.Sprintf("controller %q woke for %s and changed nothing: if it never reads that, "+
			"its rule may leave it out",
			f.Controller, f.field())
	})
}

func (r Report) misses() string {
	return fmt.Sprintf("Edits tried: %d, refused: %d. Misses: %d.", r.Tried, r.Refused, len(r.Missed)) +
		section("Missed", r.Missed, func(f Finding) string {
			return fmt.Sprintf("controller %q slept through %s, and had work to do:\n"+
				"        watch %s (For, Owns or WatchesReferenced) with a rule at least as wide as PathChanged(%q),\n"+
				"        or, if it does, check that the watch's filters pass this and its handler finds this object",
				f.Controller, f.field(), f.Kind.Kind, f.Path)
		})
}

func section(title string, findings []Finding, advice func(Finding) string) string {
	if len(findings) == 0 {
		return ""
	}
	lines := []string{"\n" + title + ":"}
	for _, finding := range findings[:min(len(findings), linesShown)] {
		lines = append(lines, advice(finding))
	}
	if more := len(findings) - linesShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n    ")
}

func (f Finding) object() string { return f.Kind.Kind + " " + describeKey(f.Object) }

func (f Finding) field() string {
	if f.Path == "" {
		return f.object()
	}
	return f.Path + " of " + f.object()
}

// MissNothing matches a [Report] with no missed edit. Wasted and restless runs do not fail it.
//
// A report in which no edit was accepted proves nothing, and is an error, under NotTo as well.
func MissNothing() types.GomegaMatcher { return missMatcher{} }

type missMatcher struct{}

func (missMatcher) Match(actual any) (bool, error) {
	report, ok := actual.(Report)
	switch {
	case !ok:
		return false, fmt.Errorf("envtest: MissNothing takes the Report that Audit returns, not %T", actual)
	case len(report.Missed) == 0 && report.Tried == report.Refused:
		return false, errors.New("envtest: the audit got no edit accepted: give it objects that can be updated")
	}
	return len(report.Missed) == 0, nil
}

func (missMatcher) FailureMessage(actual any) string {
	report, _ := actual.(Report)
	return "Expected the audit to find no missing watch. " + report.misses()
}

func (missMatcher) NegatedFailureMessage(actual any) string {
	report, _ := actual.(Report)
	return "Expected the audit to find a missing watch. " + report.misses()
}
