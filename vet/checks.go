package vet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/vet/internal/interpret"
	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

type finding struct {
	site, local       ir.Site
	category, message string
}

func check(w *interpret.Watch) (found []finding) {
	if w.IgnoresUpdates {
		return nil
	}
	if message := goesByGeneration(w); message != "" {
		found = append(found, finding{w.Site, w.Local, "generation", message})
	} else if message := isCancelled(w); message != "" {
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
func goesByGeneration(w *interpret.Watch) (message string) {
	k := kindOf(w.Type)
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
		filter, fix = "the event filter", "Move the filter from WithEventFilter to the watches that need it."
	}
	return fmt.Sprintf("the watch on %[1]s misses every edit of its content: %[2]s (%[3]s) goes by the generation, "+
		"and this kind keeps none. %[4]s With quietwatch, use predicates.GenerationChanged(), "+
		"which also compares the content.",
		k.name, filter, cmp.Or(answer.Generation.Text, answer.By.Site.Text), fix)
}

// isCancelled looks for a predicate that waits for some change, where the event filter drops each such change.
func isCancelled(w *interpret.Watch) (message string) {
	if w.Type == "" || !w.Ask(w.Own, interpret.Scenario{}).Drops {
		return ""
	}
	k := kindOf(w.Type)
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
		"drops them, and both must pass. Move the filter from WithEventFilter to the watches that need it. "+
		"With quietwatch, give each watch its own builder.When.",
		k.name, w.Own[0].Site.Text, strings.Join(lost, " and "), by.Site.Text)
}

func (k kind) generationAfter(change interpret.Section) interpret.Generation {
	switch {
	case k.keepsNoGeneration():
		return interpret.StaysZero
	case change == interpret.Labels,
		change == interpret.Annotations && k != kind{"Deployment", "apps"},
		change == interpret.Status && k.folder != "": // A custom resource may have no status subresource.
		return interpret.Stays
	}
	return interpret.MayRise
}

func openOrMessage(or interpret.OpenOr) string {
	return fmt.Sprintf("the Or (%s) passes every update, so its other predicates filter none: one of its Funcs (%s) has "+
		"no UpdateFunc, which means true. Give that Funcs an UpdateFunc that returns false. With quietwatch, use "+
		"builder.When, which passes creates and deletes by itself.", or.Or.Text, cmp.Or(or.Funcs.Text, "a zero value"))
}
