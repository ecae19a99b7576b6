package explore

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

// minRandom is the length from which two values are not equal by chance.
const minRandom = 8

// sort is the way in which a run differs.
type sort int

const (
	panicked sort = iota
	unsettled
	extra      // an object
	missing    // an object
	deleted    // by the operator, once more than expected
	notDeleted // so not replaced
	added      // a field
	lacking    // a field
	changed    // a field
	unequal    // a random value and its copy
	failing
)

// difference is one way in which a run is not as those without a fault.
type difference struct {
	sort sort
	settle.Change
	copyOf    string // the other place of an unequal value
	condition string // the type of the one that holds the field
}

func (d difference) reason() audit.Reason {
	return map[sort]audit.Reason{panicked: audit.Panicked, failing: audit.Failed, unsettled: audit.Slow}[d.sort]
}

// expectation is what a step has led to in the runs without a fault.
type expectation struct{ samples []state }

// add keeps every run, since any of them may show that a value varies.
func (e *expectation) add(s state) { e.samples = append(e.samples, s) }

type comparison struct {
	*naming
	want                  expectation
	got                   state
	wantBefore, gotBefore state // after the step before

	found  []difference
	copies map[string][]copied // by their values in all the samples
}

// copied is a place with a random value.
type copied struct {
	id    id
	place place
	got   []string
}

func (c *comparison) differences() []difference {
	for _, d := range c.got.troubles {
		if !slices.ContainsFunc(c.want.samples, func(s state) bool { return slices.Contains(s.troubles, d) }) {
			c.found = append(c.found, d)
		}
	}
	if i := slices.IndexFunc(c.found, func(d difference) bool { return d.sort == unsettled }); i >= 0 {
		return c.found[i : i+1] // Its objects are still changing.
	}
	ids, derived, written := sets.New[id](), sets.New[id](), sets.New[id]()
	for _, s := range append(slices.Clip(c.want.samples), c.got) {
		ids = ids.Union(sets.KeySet(s.objects)).Union(s.written)
		derived, written = derived.Union(s.derived), written.Union(s.written)
	}
	c.copies = map[string][]copied{}
	for i := range ids.Difference(derived.Difference(written)) {
		c.compare(i)
	}
	c.compareCopies()
	slices.SortFunc(c.found, func(a, b difference) int {
		return cmp.Or(cmp.Compare(a.sort, b.sort), strings.Compare(a.String(), b.String()))
	})
	return slices.Compact(c.found)
}

func (c *comparison) note(how sort, i id, at place) *difference {
	version := cmp.Or(c.got.versions[i], c.want.samples[0].versions[i])
	d := difference{sort: how, Change: settle.Change{Kind: i.kind.WithVersion(version), Object: i.key}}
	if i.kind != outsideKind {
		d.Path, d.condition = at.path(), at.condition()
	}
	c.found = append(c.found, d)
	return &c.found[len(c.found)-1]
}

func (c *comparison) compare(i id) {
	var want []fields
	var restless []string
	places, deletes := sets.New[place](), sets.New[int]()
	for _, s := range c.want.samples {
		want, restless = append(want, c.fieldsOf(s, i)), append(restless, s.restless[i]...)
		places.Insert(slices.Collect(maps.Keys(want[len(want)-1]))...)
		deletes.Insert(s.deletes[i])
	}
	if slices.Contains(restless, "") { // The operator never stops making and deleting such objects.
		return
	}
	got, wantBefore, gotBefore := c.fieldsOf(c.got, i), c.fieldsOf(c.wantBefore, i), c.fieldsOf(c.gotBefore, i)
	// What differed before the step, and what the step leaves alone, is not due to the fault.
	inherited := func(at place) bool {
		return slices.Equal(want[0][at], wantBefore[at]) && slices.Equal(got[at], gotBefore[at])
	}
	if least, most := counts(want, ""); len(got[""]) > most && !inherited("") {
		c.note(extra, i, "")
		return
	} else if len(got[""]) < least && !inherited("") {
		c.note(missing, i, "")
		return
	} else if least != most || len(got[""]) != most {
		return
	}
	// To take back a create of the same step loses nothing, unless that object was one too many.
	switch existed, n := len(gotBefore) > 0, c.got.deletes[i]; {
	case n > slices.Max(deletes.UnsortedList()) && (existed || strings.HasSuffix(i.key.Name, anyName)):
		c.note(deleted, i, "")
	case n < slices.Min(deletes.UnsortedList()) && existed && len(got) > 0:
		c.note(notDeleted, i, "")
	}

	for at := range places.Union(sets.KeySet(got)) {
		values := got[at]
		same := !slices.ContainsFunc(want, func(f fields) bool { return !slices.Equal(f[at], want[0][at]) })
		if same && slices.Equal(values, want[0][at]) || isContainer(values) || isContainer(want[0][at]) || inherited(at) ||
			slices.ContainsFunc(restless, func(path string) bool { return audit.Covers(path, at.path()) }) {
			continue
		}
		switch least, most := counts(want, at); {
		case len(values) > most && most == 0 && hasRandomKeys(want, places, at):
		case len(values) > most:
			c.note(added, i, at)
		case len(values) < least:
			c.note(lacking, i, at)
		case same || least == most && lacksSteadyValue(want, at, values):
			c.note(changed, i, at)
		case least == most:
			c.noteRandom(copied{i, at, values}, want)
		}
	}
}

// lacksSteadyValue is for a list, in which one element may vary while the others do not.
func lacksSteadyValue(want []fields, at place, got []string) bool {
	return slices.ContainsFunc(want[0][at], func(value string) bool {
		return !slices.Contains(got, value) &&
			!slices.ContainsFunc(want, func(f fields) bool { return !slices.Contains(f[at], value) })
	})
}

func isContainer(values []string) bool { return len(values) > 0 && values[0] == present }

func counts(all []fields, at place) (least, most int) {
	least = len(all[0][at])
	for _, f := range all {
		least, most = min(least, len(f[at])), max(most, len(f[at]))
	}
	return least, most
}

// hasRandomKeys reports whether an unknown place lies in a map or a list whose keys differ between the samples.
func hasRandomKeys(want []fields, known sets.Set[place], at place) bool {
	for at != "" && !known.Has(at) {
		at = at.parent()
	}
	for other := range known {
		if other == "" || other.parent() != at {
			continue
		}
		if least, _ := counts(want, other); least == 0 {
			return true
		}
	}
	return false
}

// noteRandom keeps a place whose value is long, and new in each run.
func (c *comparison) noteRandom(at copied, want []fields) {
	var texts []string
	for _, f := range want {
		text := strings.Join(f[at.place], separator)
		if len(text) < minRandom || slices.Contains(texts, text) {
			return
		}
		texts = append(texts, text)
	}
	key := strings.Join(texts, separator)
	c.copies[key] = append(c.copies[key], at)
}

// compareCopies checks that random values which were always equal to each other still are.
func (c *comparison) compareCopies() {
	for _, all := range c.copies {
		slices.SortFunc(all, func(a, b copied) int {
			return cmp.Or(strings.Compare(a.id.String(), b.id.String()), cmp.Compare(a.place, b.place))
		})
		for _, other := range all[1:] {
			if first := all[0]; !slices.Equal(first.got, other.got) {
				name := first.id.String()
				if first.id.kind != outsideKind {
					name = first.place.path() + " of " + name
				}
				c.note(unequal, other.id, other.place).copyOf = name
			}
		}
	}
}
