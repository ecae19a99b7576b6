package vet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/effects"
	"github.com/quietwatch/quietwatch/vet/internal/interpret"
	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

const moveEventFilter = "Move the filter from WithEventFilter to the watches that need it."

type finding struct {
	site, local       ir.Site
	category, message string
}

// checker has what is known about one package.
type checker struct {
	pkg     string
	effects *effects.Index
}

func (c checker) check(w *interpret.Watch) (found []finding) {
	if w.IgnoresUpdates {
		return nil
	}
	k := c.kindOf(w.Type)
	// A helper that declares the watch may get its reconciler from another package.
	if _, given := w.Reconciler(); w.From(c.pkg) || given.Package == c.pkg {
		if message := c.dropsStatus(w, k); message != "" {
			found = append(found, finding{w.Site, w.Local, "status", message})
		}
	}
	if !w.From(c.pkg) {
		return found
	}
	if message := goesByGeneration(w, k); message != "" {
		found = append(found, finding{w.Site, w.Local, "generation", message})
	} else if message := isCancelled(w, k); message != "" {
		found = append(found, finding{w.Site, w.Local, "cancelled", message})
	}
	for _, f := range w.Own {
		for _, or := range w.OpenOrs(f) {
			found = append(found, finding{w.Site, w.Local, "or", openOrMessage(or)})
		}
	}
	for _, f := range w.EventFilters {
		for _, or := range w.OpenOrs(f) {
			found = append(found, finding{f.Site, f.Local, "or", openOrMessage(or)})
		}
	}
	return found
}

// goesByGeneration looks for filters that drop an edit of the content, and might pass it if the generation rose.
func goesByGeneration(w *interpret.Watch, k kind) (message string) {
	if !k.keepsNoGeneration() {
		return ""
	}
	edit := interpret.Scenario{Changes: interpret.Content, Generation: interpret.StaysZero}
	all := slices.Concat(w.Own, w.EventFilters)
	own, answer := w.Ask(w.Own, edit), w.Ask(all, edit)
	// A predicate that is out of sight may refuse all updates on purpose.
	if edit.Generation = interpret.Rises; !answer.Drops || own.Opaque || w.Ask(all, edit).Drops {
		return ""
	}
	filter, fix := "its predicate", "Use predicate.ResourceVersionChangedPredicate{} here, or no predicate."
	if !own.Drops {
		filter, fix = "the event filter", moveEventFilter
	}
	return fmt.Sprintf("the watch on %[1]s misses every edit of its content: %[2]s (%[3]s) goes by the generation, "+
		"and this kind keeps none. %[4]s With quietwatch, use predicates.GenerationChanged(), "+
		"which also compares the content.",
		k.name, filter, cmp.Or(answer.Generation.Text, answer.By.Site.Text), fix)
}

// isCancelled looks for a predicate that waits for some change, where the event filter drops each such change.
func isCancelled(w *interpret.Watch, k kind) (message string) {
	if w.Type == "" || !w.Ask(w.Own, interpret.Scenario{}).Drops {
		return ""
	}
	var lost []string
	var by interpret.Filter
	for _, s := range []struct {
		interpret.Section
		name string
	}{
		{interpret.Content, "content"}, {interpret.Status, "status"}, {interpret.Labels, "labels"},
		{interpret.Annotations, "annotations"}, {interpret.OtherMetadata, "other metadata"},
	} {
		scenario := interpret.Scenario{Changes: s.Section, Generation: k.generationAfter(s.Section)}
		if w.Ask(w.Own, scenario).Drops {
			continue
		}
		answer := w.Ask(w.EventFilters, scenario)
		if !answer.Drops {
			return ""
		}
		lost, by = append(lost, s.name), answer.By
	}
	if len(lost) == 0 {
		return ""
	}
	return fmt.Sprintf("the watch on %s has a predicate (%s) that waits for changes of %s, but the event filter (%s) "+
		"drops them, and both must pass. "+moveEventFilter+
		" With quietwatch, give each watch its own builder.When.",
		k.name, w.Own[0].Site.Text, strings.Join(lost, " and "), by.Site.Text)
}

func openOrMessage(or interpret.OpenOr) string {
	return fmt.Sprintf("the Or (%s) passes every update, so its other predicates filter none: one of its Funcs (%s) has "+
		"no UpdateFunc, which means true. Give that Funcs an UpdateFunc that returns false. With quietwatch, use "+
		"builder.When, which passes creates and deletes by itself.", or.Or.Text, cmp.Or(or.Funcs.Text, "a zero value"))
}
