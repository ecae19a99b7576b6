package compare

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// Change is one place at which two versions of an object differ.
type Change struct {
	Path fieldpath.Path
	// Text is Path as a rule would name it.
	Text string
	// Condition is the type of the condition that contains the change, if any. It separates changes with the same Path.
	Condition string
	// Noise is true for the order of status.conditions, and for their timestamps.
	Noise bool
	Form  Form
	// Elements has a bit for each element of a list that has changed. Elements that are 32 apart share one.
	Elements uint32
	// To is the new value of a Stamp. If several elements of a list have moved, it is the earliest.
	To time.Time
}

// Form is what sort of value has changed.
type Form uint8

// The forms.
const (
	Value   Form = iota // any that is not named below
	Stamp               // an RFC 3339 time was replaced by another, which is not in the future
	Message             // the message of a condition
	Order               // the order of conditions
)

// In reports whether the change is at or below this top-level field.
func (c Change) In(field string) bool { return c.Path[0].Name == field }

// Substantial reports whether the change is more than noise and more than the generation, which noise can increase.
func (c Change) Substantial() bool { return !c.Noise && !c.Path.Is("metadata", "generation") }

// Restamps reports whether the change only moves a time to the present, which began at since, or changes the order or
// the messages of conditions.
func (c Change) Restamps(since time.Time) bool {
	if c.Form != Stamp {
		return c.Form != Value
	}
	precision := time.Millisecond
	if c.To.Nanosecond() == 0 {
		precision = time.Second
	}
	return !c.To.Before(since.Truncate(precision))
}

// Changes lists where a and b differ, with the keys of a map in sorted order. It includes noise, except for
// resourceVersion, managedFields, apiVersion and kind. More is true if there are changes past the limit, or changes
// whose paths cannot be determined.
//
// It reads Go types in place, so it is fast enough for every event.
func Changes(a, b runtime.Object, limit int) (changes []Change, more bool) {
	w := walk{limit: limit, at: make(fieldpath.Path, 0, 4)}
	_, loose := a.(runtime.Unstructured)
	if t := reflect.TypeOf(a); loose || EncodesItself(a) || t != reflect.TypeOf(b) || t.Kind() != reflect.Pointer {
		before, after := JSON(a), JSON(b)
		if before == nil || after == nil {
			return nil, true
		}
		w.jsonMaps(before, after)
	} else {
		w.differing(shapeOf(t.Elem()), reflect.ValueOf(a).UnsafePointer(), reflect.ValueOf(b).UnsafePointer())
	}
	return w.found, w.more
}

// Texts returns the paths of the substantial changes, sorted and each once.
func Texts(changes []Change) (texts []string) {
	for _, change := range changes {
		if change.Substantial() {
			texts = append(texts, change.Text)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
