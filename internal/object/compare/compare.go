// Package compare tells whether two versions of an object differ, and where.
//
// In Go types, nil and empty slices or maps are equal, times compare by instant and quantities by amount; a
// nil pointer differs from a pointer to zero. In unstructured objects an absent key differs from {}.
// Whatever cannot be compared differs.
package compare

import (
	"reflect"
	"sync"
	"unsafe"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// noise lists the fields whose changes do not alter an object's meaning. The order of status.conditions is noise too.
var noise = []string{
	"apiVersion", "kind", "metadata.resourceVersion", "metadata.managedFields",
	"status.conditions[*].lastTransitionTime", "status.conditions[*].lastUpdateTime",
	"status.conditions[*].lastProbeTime", "status.conditions[*].lastHeartbeatTime",
}

// serverSet lists the fields that change, or differ between a list and a watch, although no write sets them.
var serverSet = []string{"apiVersion", "kind", "metadata.resourceVersion", "metadata.generation"}

// These are the parts of an object that rules compare. Substance, Desired, Content and Status leave out noise.
var (
	Everything = &Part{root: everything}
	RawStatus  = Paths(fieldpath.MustParse("status")...)
	// Substance is everything except noise and the generation, which noise can increase.
	Substance = quiet(nil, "metadata.generation")
	// Desired is Substance without status.
	Desired = quiet(nil, "metadata.generation", "status")
	Content = quiet(nil, "metadata", "status")
	Status  = quiet([]string{"status"})
	// Stored is all that a write can change, noise included. StoredFields leaves out managedFields too.
	Stored       = except(serverSet...)
	StoredFields = except(append(serverSet, "metadata.managedFields")...)
)

// Part is some of an object's fields. It plans their comparison once for each Go type.
type Part struct {
	root  *node
	plans sync.Map // reflect.Type to *plan
}

// Paths is the part that lies at or below the paths, noise included.
func Paths(paths ...fieldpath.Path) *Part {
	var only []fieldpath.Path
	for _, path := range paths {
		only = append(only, path.Whole())
	}
	return &Part{root: newNode(false, only, nil)}
}

// Conditions returns the part with the conditions of these types, in any letter case, without noise. With no types, it
// includes all conditions.
func Conditions(types ...string) *Part {
	part := quiet([]string{"status.conditions"})
	part.root.child("status").child("conditions").types = types
	return part
}

func except(paths ...string) *Part {
	return &Part{root: newNode(true, nil, fieldpath.MustParse(paths...))}
}

func quiet(only []string, without ...string) *Part {
	root := newNode(only == nil, fieldpath.MustParse(only...), fieldpath.MustParse(append(without, noise...)...))
	if conditions := root.child("status").child("conditions"); conditions != nothing {
		conditions.unordered = true
	}
	return &Part{root: root}
}

// Differs reports whether a and b, which must not be nil, differ in this part.
func (p *Part) Differs(a, b runtime.Object) bool {
	t := reflect.TypeOf(a)
	if t != reflect.TypeOf(b) || t.Kind() != reflect.Pointer {
		return true
	}
	if a == b { // As in a resync, which must be seen as one even if a field cannot be compared.
		return false
	}
	if before, ok := asJSON(a); ok {
		after := JSON(b)
		return before == nil || after == nil || !equalJSONMaps(before, after, p.root, 0)
	}
	return !p.plan(t.Elem()).equal(reflect.ValueOf(a).UnsafePointer(), reflect.ValueOf(b).UnsafePointer(), 0)
}

func (p *Part) plan(t reflect.Type) *plan {
	if known, ok := p.plans.Load(t); ok {
		return known.(*plan)
	}
	made := planner{}.plan(t, p.root)
	p.plans.Store(t, made)
	return made
}

// wholeValues holds the plans for values that are not objects.
var wholeValues = &Part{root: everything}

// Equal compares two values of any type.
func Equal[V any](a, b V) bool {
	return wholeValues.plan(reflect.TypeFor[V]()).equal(unsafe.Pointer(&a), unsafe.Pointer(&b), 0)
}
