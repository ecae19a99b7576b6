package explore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

// These keep an entry to about one screen.
const differencesShown, pathsShown, writesShown = 4, 2, 25

// Report is what an exploration has found.
type Report struct {
	Trials      int
	Divergences []Divergence
	Incomplete  bool
	// Races are sentences about what also differs between runs without a fault.
	Races []string
	// Unused names the entries of Accept that matched nothing.
	Unused []string
}

// Divergence is one cause.
type Divergence struct {
	Step     string
	Accepted bool

	differences  []difference
	always       []difference // with each of the faults
	faults       []*plannedFault
	firstWith    map[difference]*plannedFault // of those that the first fault does not show
	writes, done []namedWrite                 // of the step: without a fault, and with the first one
	repaired     bool                         // by a restart
}

func (r *Report) has(step string, d difference) bool {
	return slices.ContainsFunc(r.Divergences, func(known Divergence) bool {
		return known.Step == step && slices.Contains(known.differences, d)
	})
}

// add takes faults that share a difference for the same cause.
func (r *Report) add(found Divergence) {
	if len(found.differences) == 0 {
		return
	}
	at := slices.IndexFunc(r.Divergences, func(known Divergence) bool {
		return known.Step == found.Step && len(common(known.differences, found.differences)) > 0
	})
	if at < 0 {
		found.always, found.firstWith = slices.Clone(found.differences), map[difference]*plannedFault{}
		r.Divergences = append(r.Divergences, found)
		return
	}
	known := &r.Divergences[at]
	known.faults, known.always = append(known.faults, found.faults...), common(known.always, found.differences)
	for _, d := range found.differences {
		if !slices.Contains(known.differences, d) {
			known.differences, known.firstWith[d] = append(known.differences, d), found.faults[0]
		}
	}
}

func (r *Report) addRace(step string, d difference) {
	if text := fmt.Sprintf("After step %q, %s", step, d); !slices.Contains(r.Races, text) {
		r.Races = append(r.Races, text)
	}
}

// Faults returns the names of those that lead to it.
func (d Divergence) Faults() (names []string) {
	for _, f := range d.faults {
		names = append(names, f.name)
	}
	return names
}

// Changes returns what differs.
func (d Divergence) Changes() (changes []settle.Change) {
	for _, one := range d.differences {
		if !slices.Contains(changes, one.Change) {
			changes = append(changes, one.Change)
		}
	}
	return changes
}

// String says what differs, when that happens, and how to replay it.
func (d Divergence) String() string {
	var lines []string
	sometimes := slices.DeleteFunc(slices.Clone(d.differences), func(one difference) bool {
		return slices.Contains(d.always, one)
	})
	for i, one := range slices.Concat(d.always, sometimes)[:min(len(d.differences), differencesShown)] {
		lead := "Also, "
		if i == 0 {
			lead = fmt.Sprintf("After step %q, ", d.Step)
		}
		if i >= len(d.always) {
			lead += fmt.Sprintf("with some of the faults, such as %q, ", cmp.Or(d.firstWith[one], d.faults[0]).name)
		}
		lines = append(lines, lead+one.String())
	}
	if more := len(d.differences) - differencesShown; more > 0 {
		lines = append(lines, fmt.Sprintf("There are %d more differences.", more))
	}
	lines = append(lines, "It happens "+d.conditions()+":")
	first, undone := d.faults[0], 0
	for i, w := range d.writes {
		line := fmt.Sprintf("    %d. %s", i+1, w)
		never := d.neverDone(w)
		if never {
			line, undone = line+"    <- never done", cmp.Or(undone, i+1)
		}
		if near := i+1 > first.number-writesShown/2 && i+1 < first.number+writesShown/2; near || never ||
			len(d.writes) <= writesShown {
			lines = append(lines, line)
		}
	}
	advice := "A restart does not repair this."
	if d.repaired {
		advice = "A restart repairs this, so a retry or a watch is missing."
	}
	switch {
	case first.manner == stale:
		advice += " The reconciler acts on a cache that does not show its own write yet."
	case d.differences[0].Kind.GroupKind() == outsideKind && undone == 0:
		advice += " Record an outside call before you make it, and remove a finalizer only after it."
	case undone > 1 && !d.repaired:
		advice += fmt.Sprintf(" An earlier write may hide that write %d is still to do, or its error is ignored.", undone)
	}
	return strings.Join(append(lines, advice, fmt.Sprintf("Replay it with Only: %q", first.name)), "\n   ")
}

// neverDone reports whether the trial left out the write, or one of its paths.
func (d Divergence) neverDone(w namedWrite) bool {
	if w.Before == nil || w.After == nil || w.deletes() {
		return !slices.ContainsFunc(d.done, func(done namedWrite) bool { return done.name == w.name })
	}
	return slices.ContainsFunc(w.Paths, func(path string) bool {
		return !slices.ContainsFunc(d.done, func(done namedWrite) bool {
			return done.id == w.id && (done.Before == nil || slices.ContainsFunc(done.Paths, func(other string) bool {
				return other == path || audit.Covers(other, path) || audit.Covers(path, other)
			}))
		})
	})
}

func (d Divergence) conditions() string {
	var parts []string
	for _, way := range []struct {
		manner
		text string
	}{
		{crashAfter, "if the operator crashes after write %s"}, {crashBefore, "if the operator crashes before write %s"},
		{fail, "if write %s fails"}, {stale, "if the cache is stale from write %s on"},
	} {
		var numbers []string
		for _, f := range d.faults {
			if f.manner == way.manner {
				numbers = append(numbers, fmt.Sprint(f.number))
			}
		}
		if last := len(numbers) - 1; last > 0 {
			parts = append(parts, fmt.Sprintf(way.text, strings.Join(numbers[:last], ", ")+" or "+numbers[last]))
		} else if last == 0 {
			parts = append(parts, fmt.Sprintf(way.text, numbers[0]))
		}
	}
	return strings.Join(parts, ", or ")
}

func (w namedWrite) String() string {
	paths := slices.DeleteFunc(slices.Clone(w.Paths), func(path string) bool { return path == "" || w.deletes() })
	switch more := len(paths) - pathsShown; {
	case w.After == nil && !w.deletes():
		return w.name + " (its last finalizer)"
	case len(paths) == 0:
		return w.name
	case more > 0:
		return fmt.Sprintf("%s (%s and %d more)", w.name, strings.Join(paths[:pathsShown], ", "), more)
	}
	return fmt.Sprintf("%s (%s)", w.name, strings.Join(paths, ", "))
}

func (d difference) String() string {
	object := id{d.Kind.GroupKind(), d.Object}.String()
	field, shared := object, strings.HasSuffix(d.Object.Name, anyName)
	if d.Path != "" {
		field = d.Path + " of " + object
	}
	if d.condition != "" {
		field += ", in the condition " + d.condition + ","
	}
	request := fmt.Sprintf("controller %q", d.Controller)
	switch {
	case d.sort == panicked:
		return fmt.Sprintf("%s has panicked for %s.", request, audit.KeyText(d.Key))
	case d.sort == failing:
		return fmt.Sprintf("%s keeps failing for %s.", request, audit.KeyText(d.Key))
	case d.sort == unsettled:
		return "the operator does not settle."
	case d.sort == extra && shared:
		return "there are more of " + object + " than without a fault."
	case d.sort == extra:
		return object + " exists. Without a fault it does not."
	case d.sort == missing && shared:
		return "there are fewer of " + object + " than without a fault."
	case d.sort == missing:
		return object + " is missing."
	case d.sort == deleted:
		return "the operator has deleted " + object + " more often than without a fault."
	case d.sort == notDeleted:
		return object + " has not been replaced."
	case d.sort == added:
		return field + " has a value that it lacks without a fault."
	case d.sort == lacking:
		return field + " is missing."
	case d.sort == unequal:
		return field + " is not equal to " + d.copyOf + "."
	}
	return field + " has another value."
}
