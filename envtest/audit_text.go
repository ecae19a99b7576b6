package envtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
)

// These keep a report to about one screen. Its fields hold everything.
const (
	pathsShown   = 3
	objectsShown = 3
	groupsShown  = 5
	refusedShown = 12
)

// String explains each problem and how to fix it. It then lists the tolerated errors, the diagnoses, the restless
// fields, the waste and the refused edits.
func (r Report) String() string {
	text := r.problems()
	for _, p := range r.Tolerated[:min(len(r.Tolerated), groupsShown)] {
		text += "\nTolerated: " + explained{p, r.contexts[p.id()]}.lines()[0]
	}
	for _, d := range r.Diagnoses {
		text += fmt.Sprintf("\nDiagnosis %s: %s", d.Reason, d)
	}
	return text +
		section("Restless fields, which change on every run and which the audit therefore ignores:", r.Restless, pathsShown,
			func(f Finding, paths string) string {
				return fmt.Sprintf("controller %q changes %s", f.Controller, of(paths, f))
			}) +
		section("Waste, which a filter could leave out if the controller never reads it:", r.Wasted, pathsShown,
			func(f Finding, paths string) string {
				return fmt.Sprintf("controller %q woke for %s", f.Controller, of(paths, f))
			}) +
		section("Paths at which every edit was refused:", r.refusedAt, refusedShown, func(f Finding, paths string) string {
			return f.object() + ": " + cmp.Or(paths, "its deletion")
		})
}

func (r Report) problems() string {
	text := fmt.Sprintf("Edits tried: %d, refused: %d. Problems: %d.", r.Tried, r.Refused, len(r.Problems))
	if r.Incomplete {
		text += strings.Join(append([]string{"\nThe audit is incomplete."}, r.doubts...), " ")
	}
	if len(r.Unaudited) > 0 {
		text += " These objects were not audited, or only in part: " +
			some(convert(r.Unaudited, Finding.object), refusedShown) + "."
	}
	for i, p := range r.Problems[:min(len(r.Problems), linesShown)] {
		label := string(p.Reason)
		if p.Accepted {
			label += " (accepted)"
		}
		text += fmt.Sprintf("\n%d. %s: %s", i+1, label, strings.Join(explained{p, r.contexts[p.id()]}.lines(), "\n   "))
	}
	if more := len(r.Problems) - linesShown; more > 0 {
		text += fmt.Sprintf("\nThere are %d more.", more)
	}
	if len(r.unused) > 0 {
		text += "\nThese options matched nothing: " + strings.Join(r.unused, ", ") + "."
	}
	return text
}

// explained is a problem with what is needed to explain it.
type explained struct {
	Problem
	audit.Context
}

func (p explained) lines() []string {
	request := fmt.Sprintf("controller %q", p.Controller)
	key := cmp.Or(describeKey(p.Key), "its request")
	if p.Others > 0 {
		key += fmt.Sprintf(" (and %d more)", p.Others)
	}
	after := "before any edit"
	if len(p.Edits) > 0 {
		after = "after " + describeEdits(p.Edits)
	}
	switch p.Reason {
	case ReasonMissed:
		return []string{fmt.Sprintf("%s did not reconcile %s %s.", request, key, after), p.forced(), p.missAdvice()}
	case ReasonUnfinished:
		return []string{
			fmt.Sprintf("%s reconciled %s and left work undone, %s.", request, key, after), p.forced(), p.unfinishedAdvice(),
		}
	case ReasonNotRecreated:
		return []string{
			fmt.Sprintf("%s did not make the child again for %s, %s.", request, key, after),
			"A forced reconcile did not either. Check for each child on its own whether it exists. If it is made only " +
				"once on purpose, add it to AuditOptions.Accept.",
		}
	case ReasonReordered:
		return []string{
			fmt.Sprintf("%s reconciled %s and changed only the order of %s.", request, key, describeChanges(p.Changes)),
			"The list is probably built by ranging over a Go map. Sort the keys first.",
		}
	case ReasonSlow:
		return p.slow(request, key, after)
	case ReasonPanicked:
		return []string{fmt.Sprintf("%s panicked for %s %s. The operator's log has the stack.", request, key, after)}
	case ReasonFailed:
		return []string{fmt.Sprintf("%s kept failing for %s with %s, %s. The operator's log has the message.",
			request, key, cmp.Or(p.Failure, "an error"), after)}
	}
	return p.irreversible(request, key, after)
}

func (p explained) forced() string {
	var did []string
	if len(p.Changes) > 0 {
		did = append(did, "changed "+describeChanges(p.Changes))
	}
	if p.Failure != "" {
		did = append(did, "failed with "+p.Failure)
	}
	text := "A forced reconcile then " + cmp.Or(strings.Join(did, ", or "), "had work to do") + "."
	if p.RequeueAfter > 0 {
		text += fmt.Sprintf(" Its poll would have caught up within %s.", p.RequeueAfter.Round(time.Second))
	}
	return text
}

func (p explained) missAdvice() string {
	if len(p.Edits) == 0 {
		return ""
	}
	kind, path := p.Edits[0].Kind.Kind, p.Edits[len(p.Edits)-1].Path
	switch {
	case p.Watched && path == "":
		return "Other edits of it do wake the request. Make the watch's filter and its handler pass deletes."
	case p.Watched && p.Quiet:
		return fmt.Sprintf("Other edits of it do wake the request. Widen the watch's rule: add predicates.PathChanged(%q) "+
			"to its builder.When, and so on for each path.", path)
	case p.Watched:
		return "Other edits of it do wake the request, so a predicate drops these. Widen it, in the watch's " +
			"WithPredicates or in WithEventFilter."
	}
	watch := fmt.Sprintf("Watches(&%s{}, handler.EnqueueRequestsFromMapFunc(...))", kind)
	if p.Owned {
		watch = fmt.Sprintf("Owns(&%s{})", kind)
	} else if p.Quiet {
		watch = fmt.Sprintf("WatchesReferenced(&%s{}, handlers.ByPath(...)) or WatchesReads()", kind)
	}
	return "No edit of it wakes the request. Check the filter and the handler of its watch, or add one:\n   " + watch
}

func (p explained) unfinishedAdvice() string {
	fix := "let the event of its own write through the predicates"
	if p.Quiet {
		fix = "remove the rule from the watch of the object that it writes"
	}
	advice := "It needs a second run. Finish in one reconcile, return a RequeueAfter, or " + fix + "."
	if len(p.Edits) == 0 {
		advice += " It may also have missed a change before the audit began, for lack of a watch."
	}
	return advice
}

func (p explained) irreversible(request, key, after string) []string {
	lines := []string{fmt.Sprintf("the cluster could not be restored %s.", after)}
	if len(p.Changes) > 0 {
		lines = append(lines, "These still differ: "+describeChanges(p.Changes)+".")
	}
	if p.Controller != "" {
		lines = append(lines, fmt.Sprintf("Since then, %s fails for %s.", request, key))
	}
	return append(lines, p.skips()...)
}

func (p explained) slow(request, key, after string) []string {
	line := fmt.Sprintf("the operator did not settle in time, %s.", after)
	if p.Controller != "" {
		line += fmt.Sprintf(" The slowest reconcile was that of %s for %s, with at least %s.", request, key,
			p.Took.Round(10*time.Millisecond))
	}
	return append([]string{line, "If it waits for a part of the cluster, such as the garbage collector, add a stand-in " +
		"with AddStandIns. Otherwise raise AuditOptions.EditTimeout."}, p.skips()...)
}

func (p explained) skips() (lines []string) {
	for _, f := range p.Edits {
		// Skipping a field also skips the removal of its parents.
		if slices.ContainsFunc(p.Edits, func(other Finding) bool { return audit.Below(other.Path, f.Path) }) {
			continue
		}
		what := fmt.Sprintf("Path: %q", f.Path)
		if f.Path == "" {
			what = "Deletion: true"
		}
		lines = append(lines, fmt.Sprintf("Add to AuditOptions.Skip: {Kind: schema.GroupKind{Group: %q, Kind: %q}, %s}",
			f.Kind.Group, f.Kind.Kind, what))
	}
	return lines
}

func describeEdits(edits []Finding) string {
	return some(convert(byObject(edits), func(group []Finding) string {
		paths := pathsOf(group, pathsShown)
		switch deleted := slices.ContainsFunc(group, func(f Finding) bool { return f.Path == "" }); {
		case paths == "":
			return "the deletion of " + group[0].object()
		case deleted:
			paths += "; its deletion"
		}
		return fmt.Sprintf("edits of %s (%s)", group[0].object(), paths)
	}), objectsShown)
}

func describeChanges(changes []Change) string {
	fields := convert(changes, func(c Change) Finding { return Finding{Kind: c.Kind, Object: c.Object, Path: c.Path} })
	return some(convert(byObject(fields), func(group []Finding) string {
		return fmt.Sprintf("%s (%s)", group[0].object(), cmp.Or(pathsOf(group, pathsShown), "created or deleted"))
	}), objectsShown)
}

// section has one line for each controller and object.
func section(title string, findings []Finding, paths int, line func(first Finding, paths string) string) string {
	groups := byObject(findings)
	if len(groups) == 0 {
		return ""
	}
	text := "\n" + title
	for _, group := range groups[:min(len(groups), groupsShown)] {
		text += "\n   " + line(group[0], pathsOf(group, paths))
	}
	if more := len(groups) - groupsShown; more > 0 {
		text += fmt.Sprintf("\n   and %d more objects", more)
	}
	return text
}

// byObject groups the findings that differ only in their path.
func byObject(findings []Finding) (groups [][]Finding) {
	indexes := map[Finding]int{}
	for _, f := range findings {
		whole := Finding{Controller: f.Controller, Kind: f.Kind, Object: f.Object}
		if _, known := indexes[whole]; !known {
			indexes[whole], groups = len(groups), append(groups, nil)
		}
		if i := indexes[whole]; !slices.Contains(groups[i], f) {
			groups[i] = append(groups[i], f)
		}
	}
	return groups
}

// pathsOf leaves out a parent whose field is listed, since removing the parent also removes that field.
func pathsOf(group []Finding, limit int) string {
	var paths []string
	for _, f := range group {
		if f.Path != "" && !slices.ContainsFunc(group, func(other Finding) bool { return audit.Below(other.Path, f.Path) }) {
			paths = append(paths, f.Path)
		}
	}
	return some(paths, limit)
}

func some(items []string, limit int) string {
	if more := len(items) - limit; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), more)
	}
	return strings.Join(items, ", ")
}

func of(paths string, f Finding) string {
	if paths == "" {
		return f.object()
	}
	return paths + " of " + f.object()
}

func (f Finding) object() string { return f.Kind.Kind + " " + describeKey(f.Object) }
