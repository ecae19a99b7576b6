package compare

import (
	"slices"
	"strings"
	"time"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// maxPathDepth is where a listed path stops. It still covers all below it.
const maxPathDepth = 24

// walk descends two objects side by side, for Changes.
type walk struct {
	limit int
	at    fieldpath.Path
	found []Change
	more  bool
	notes int // how many differences it has met, listed or not

	element        int // the sum of the indexes on the way to the current place
	condition      string
	conditionDepth int // the length of the condition's path, or 0 outside a condition
}

// note records a difference at the current place.
func (w *walk) note() {
	if depth := w.conditionDepth; depth > 0 && len(w.at) == depth+1 && w.at[depth].Name == "message" {
		w.noteAs(Message, time.Time{})
	} else {
		w.noteAs(Value, time.Time{})
	}
}

// noteTime records that one time was replaced by another. The present lasts a second, because a time may be rounded up.
func (w *walk) noteTime(to time.Time) {
	if time.Until(to) > time.Second {
		w.note()
	} else {
		w.noteAs(Stamp, to)
	}
}

func (w *walk) noteStrings(a, b string) {
	if to, ok := parseTime(b); ok {
		if _, ok := parseTime(a); ok {
			w.noteTime(to)
			return
		}
	}
	w.note()
}

func parseTime(text string) (time.Time, bool) {
	if len(text) < len("2006-01-02T15:04:05Z") || text[len("2006-01-02")] != 'T' { // An error would cost allocations.
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, text)
	return t, err == nil
}

func (w *walk) noteAs(form Form, to time.Time) {
	if w.notes++; len(w.at) == 0 { // An inline field has no path.
		w.more = true
		return
	}
	path := w.at.Whole()
	i := slices.IndexFunc(w.found, func(c Change) bool { return c.Condition == w.condition && slices.Equal(c.Path, path) })
	switch {
	case i < 0 && len(w.found) == w.limit:
		w.more = true
		return
	case i < 0:
		c := Change{Path: slices.Clone(path), Text: path.String(), Condition: w.condition, Form: form, To: to}
		c.Noise = slices.Contains(noise, c.Text) || form == Order && path.Is("status", "conditions")
		i, w.found = len(w.found), append(w.found, c)
	case w.found[i].Form != form:
		w.found[i].Form, w.found[i].Noise = Value, slices.Contains(noise, w.found[i].Text)
	case to.Before(w.found[i].To):
		w.found[i].To = to
	}
	w.found[i].Elements |= 1 << (w.element % 32)
}

// atLeastHere calls descend for two values that differ, and notes the current place if that finds nothing below it.
func (w *walk) atLeastHere(descend func()) {
	notes := w.notes
	if descend(); w.notes == notes {
		w.note()
	}
}

// leftOut reports whether a field of the current place is never a change.
func (w *walk) leftOut(name string) bool {
	return len(w.at) == 0 && (name == "apiVersion" || name == "kind") ||
		(name == "resourceVersion" || name == "managedFields") && w.at.Is("metadata")
}

func (w *walk) below(step fieldpath.Step, descend func()) {
	if len(w.at) >= maxPathDepth {
		w.note()
	} else if !w.more {
		w.at = append(w.at, step)
		descend()
		w.at = w.at[:len(w.at)-1]
	}
}

func (w *walk) atConditions() bool {
	if len(w.at) == 0 {
		return false
	}
	name := w.at[len(w.at)-1].Name
	return name == "conditions" || strings.HasSuffix(name, "Conditions")
}

// list is one of two lists that differ. TypeOf is nil unless its elements are conditions.
type list struct {
	len    int
	typeOf func(int) string
}

// lists compares two lists. It pairs conditions by their type, and other elements by their index.
func (w *walk) lists(a, b list, descend func(i, j int)) {
	each := fieldpath.Step{Each: true}
	if a.typeOf == nil || max(a.len, b.len) > maxUnordered {
		if a.len != b.len {
			w.note()
			return
		}
		for i := range a.len {
			w.element += i
			w.below(each, func() { descend(i, i) })
			w.element -= i
		}
		return
	}
	outer, outerDepth := w.condition, w.conditionDepth
	w.conditionDepth = len(w.at) + 1
	var paired [maxUnordered]bool
	reordered := false
	for i := range a.len {
		j := 0
		for w.condition = a.typeOf(i); j < b.len && (paired[j] || b.typeOf(j) != w.condition); {
			j++
		}
		if j == b.len {
			w.note()
			continue
		}
		paired[j], reordered = true, reordered || i != j
		w.below(each, func() { descend(i, j) })
	}
	for j := range b.len {
		if !paired[j] {
			w.condition = b.typeOf(j)
			w.note()
		}
	}
	if w.condition, w.conditionDepth = outer, outerDepth; reordered && a.len == b.len {
		w.noteAs(Order, time.Time{})
	}
}

// entries descends into the entries of two maps that differ.
func entries[V any](w *walk, a, b map[string]V, equal func(x, y V) bool, descend func(x, y V)) {
	keys, shared := make([]string, 0, 4), 0
	for key, x := range a {
		y, inBoth := b[key]
		if inBoth {
			shared++
		}
		if !w.leftOut(key) && (!inBoth || !equal(x, y)) {
			keys = append(keys, key)
		}
	}
	if shared < len(b) {
		for key := range b {
			if _, inBoth := a[key]; !inBoth && !w.leftOut(key) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	keyed := w.at.Is("metadata", "labels") || w.at.Is("metadata", "annotations") || w.at.Is("data")
	for _, key := range keys {
		x, inA := a[key]
		y, inB := b[key]
		w.below(fieldpath.Step{Name: key, Key: keyed}, func() {
			if inA == inB || w.at.Is("metadata") {
				descend(x, y)
			} else {
				w.atLeastHere(func() { descend(x, y) })
			}
		})
	}
}

// json descends two JSON values that differ.
func (w *walk) json(a, b any) {
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	switch {
	case (isMapA || a == nil) && (isMapB || b == nil) && len(mapA)+len(mapB) > 0:
		w.jsonMaps(mapA, mapB)
	case (isListA || a == nil) && (isListB || b == nil) && len(listA)+len(listB) > 0:
		w.lists(w.jsonList(listA), w.jsonList(listB), func(i, j int) {
			if !equalJSON(listA[i], listB[j]) {
				w.json(listA[i], listB[j])
			}
		})
	default:
		textA, _ := a.(string)
		textB, _ := b.(string)
		w.noteStrings(textA, textB)
	}
}

func (w *walk) jsonMaps(a, b map[string]any) { entries(w, a, b, equalJSON, w.json) }

func equalJSON(a, b any) bool { return equalAny(a, b, everything, 0) }

func (w *walk) jsonList(elements []any) list {
	l := list{len: len(elements)}
	if w.atConditions() {
		l.typeOf = func(i int) string {
			condition, _ := elements[i].(map[string]any)
			name, _ := condition["type"].(string)
			return name
		}
	}
	return l
}
