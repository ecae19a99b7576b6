package vet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/effects"
	"github.com/quietwatch/quietwatch/vet/internal/interpret"
)

// dropsStatus looks for a field of the watched kind's status that Reconcile reads, and whose changes wake nothing.
func (c checker) dropsStatus(w *interpret.Watch, k kind) (message string) {
	reconcile, _ := w.Reconciler()
	siblings := w.Siblings()
	// A Namespace changes its phase only as its deletion begins, which a filter may pass.
	if reconcile == "" || w.Type == "" || len(siblings) == 0 || k.is("core", "Namespace") {
		return ""
	}
	ask := func(w *interpret.Watch, read effects.Effect) interpret.Answer {
		return w.Ask(slices.Concat(w.Own, w.EventFilters),
			interpret.Scenario{Changes: interpret.Status, Generation: k.generationAfter(interpret.Status), Path: read.Path})
	}
	reads := slices.DeleteFunc(c.effects.Depends(reconcile, w.Type), func(read effects.Effect) bool {
		return slices.ContainsFunc(siblings, func(other *interpret.Watch) bool { return !ask(other, read).Drops })
	})
	if len(reads) == 0 {
		return ""
	}
	var fields, paths []string
	for _, read := range reads {
		fields = append(fields, fmt.Sprintf("%s (%s)", strings.TrimSuffix("Status."+read.Field, "."), read.Site))
		paths = append(paths, fmt.Sprintf("%q", read.Path))
	}
	by := ask(w, reads[0]).By
	filter, fix := "the event filter", moveEventFilter
	switch own := slices.ContainsFunc(w.Own, func(f interpret.Filter) bool { return f.Site == by.Site }); {
	case by.Rule:
		filter, fix = "its rule", fmt.Sprintf("Add predicates.PathChanged(%s) to its When.", strings.Join(paths, ", "))
	case own:
		filter, fix = "its predicate", "Remove the predicate, or make it also pass an update of each field that is read."
	}
	return fmt.Sprintf("the watch on %s misses changes of the status: %s (%s) drops them, but Reconcile reads %s. "+
		"A poll, such as RequeueAfter, may hide this fault and only make the controller late. %s",
		k.name, filter, by.Site.Text, strings.Join(fields, ", "), fix)
}
