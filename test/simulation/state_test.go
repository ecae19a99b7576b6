package simulation

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// state returns a hash of all that decides the world's future, but for the faults. Two runs that reach the same state
// need be followed only once.
func (w *world) state() uint64 {
	text := flags(append(make([]byte, 0, 1024), byte(w.turn)), w.outlasted, w.revived)
	text = flags(text, w.escaped, w.lost, w.landed, w.processes > 1)
	text = describe(text, w.object())
	for _, made := range slices.Concat(w.resources, w.lingering) {
		text = flags(append(append(text, made.id...), made.attempt...), old(made.created), made.upToDate, w.reported(made),
			made.late, made.outlived, made.created.IsZero())
	}
	for _, r := range w.replicas {
		text = dump(flags(append(text, '/', byte(r.delay)), r.queued, r.polls, r.busy), r.memory)
		for _, obj := range w.versions[r.cached:] {
			text = describe(text, obj)
		}
		if !r.busy {
			continue
		}
		current := len(w.versions) - 1
		text = flags(text, r.first == current, r.latest == current, r.latest == r.first, r.lock == current+1)
		text = describe(describe(text, w.versions[r.first]), w.versions[r.latest])
		for _, c := range r.calls {
			text = flags(append(append(append(text, c.call...), c.subject...), c.result...), c.slow)
		}
		if r.fault != nil {
			text = append(text, r.fault.name...)
		}
	}
	return maphash.Bytes(seed, numberAttempts(text))
}

func flags(text []byte, values ...bool) []byte {
	for _, value := range values {
		text = append(text, strconv.FormatBool(value)[0])
	}
	return text
}

var seed = maphash.MakeSeed()

// describe leaves out the messages of the other conditions, which decide nothing.
func describe(text []byte, obj *widget) []byte {
	if obj == nil {
		return append(text, "gone\n"...)
	}
	text = flags(text, obj.DeletionTimestamp != nil, len(obj.Finalizers) > 0)
	for _, key := range []string{attemptKey, nameKey, createdKey, markerKey} {
		text = append(append(text, ','), obj.Annotations[key]...)
	}
	return reasons(text, obj)
}

func reasons(text []byte, obj *widget) []byte {
	for _, condition := range obj.Status.Conditions {
		text = append(append(text, ','), condition.Reason...)
	}
	return append(append(text, recordText(obj)...), '\n')
}

// recordText returns the record in the status, without its serial number.
func recordText(obj *widget) string {
	_, rest, _ := strings.Cut(condition(obj, recordType).Message, `"serial":`)
	return strings.TrimLeft(rest, "0123456789")
}

func old(t time.Time) bool { return time.Since(t) > lag }

// numberAttempts replaces each random attempt by its rank in the text.
func numberAttempts(text []byte) []byte {
	const length = len(uid + "-0123456789abcdef")
	for rank := byte('A'); ; rank++ {
		i := bytes.Index(text, []byte(uid+"-"))
		if i < 0 {
			return text
		}
		text = bytes.ReplaceAll(text, text[i:i+length], []byte{'#', rank})
	}
}

// unimportant fields are those of locks and housekeeping, the pause after a failure, which is over by the next turn,
// and the serial number, which follows from the versions.
var unimportant = sets.New("mu", "Mutex", "used", "swept", "users", "peak", "failure", "serial", "uid", "leaving")

// important lists the other fields of each struct type.
var important sync.Map

// dump describes what the library remembers. It uses reflection, so that no new field can be overlooked.
func dump(text []byte, v reflect.Value) []byte {
	switch {
	case v.IsZero():
	case v.Type() == reflect.TypeFor[time.Time]():
		text = flags(text, old(*(*time.Time)(v.Addr().UnsafePointer())))
	case v.Kind() == reflect.Pointer:
		text = dump(text, v.Elem())
	case v.Kind() == reflect.Map: // It has at most the one object.
		for entries := v.MapRange(); entries.Next(); {
			text = dump(text, entries.Value())
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			text = dump(text, v.Index(i))
		}
	case v.Kind() == reflect.Struct:
		for _, i := range fieldsOf(v.Type()) {
			if longer := dump(text, v.Field(i)); len(longer) > len(text) {
				text = append(longer, '=', byte(i))
			}
		}
	case v.Kind() == reflect.String:
		text = append(text, v.String()...)
	default:
		text = fmt.Append(text, v)
	}
	return text
}

func fieldsOf(t reflect.Type) (fields []int) {
	if known, ok := important.Load(t); ok {
		return known.([]int)
	}
	for i := range t.NumField() {
		if !unimportant.Has(t.Field(i).Name) {
			fields = append(fields, i)
		}
	}
	important.Store(t, fields)
	return fields
}
