package predicates

import (
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Change says which updates matter. It also passes every lifecycle event. The zero value passes everything.
type Change struct{ rule *rule }

type rule struct {
	definition
	passes func(update) bool
	// covers says whether lifecycle events of an object pass. Nil covers all.
	covers func(client.Object) bool
}

// update is one event on its way through a rule.
type update struct {
	before, after client.Object
	actual        client.Object // after, as it was before Ignoring rewrote it
	lifecycle     bool          // for a reason other than the finalizers
	finalizers    bool
}

// newChange makes a Change that passes lifecycle events and what differs reports.
func newChange(name string, check func(client.Object) error, differs func(before, after client.Object) bool) Change {
	return Change{&rule{
		definition: definition{name: name, check: check},
		passes:     func(u update) bool { return u.lifecycle || u.finalizers || differs(u.before, u.after) },
	}}
}

// Create passes every object within the Change's scope.
func (c Change) Create(e event.CreateEvent) bool { return c.admits(e.Object) }

// Delete passes every object within the Change's scope.
func (c Change) Delete(e event.DeleteEvent) bool { return c.admits(e.Object) }

// Generic passes every object within the Change's scope.
func (c Change) Generic(e event.GenericEvent) bool { return c.admits(e.Object) }

// Update passes a lifecycle event, and an update that the Change describes.
func (c Change) Update(e event.UpdateEvent) bool {
	before, after := e.ObjectOld, e.ObjectNew
	if c.rule == nil || object.IsNil(before) || reflect.TypeOf(before) != reflect.TypeOf(after) {
		return true
	}
	return c.rule.judge(after, func() bool {
		return c.rule.passes(update{
			before: before, after: after, actual: after,
			lifecycle: object.IsLifecycle(before, after), finalizers: object.FinalizersDiffer(before, after),
		})
	})
}

// String returns the Change as it would be written in Go.
func (c Change) String() string {
	if c.rule == nil {
		return "every event"
	}
	return c.rule.name
}

// Validate reports why the Change cannot judge objects such as obj: a malformed path, a path that the Go type
// lacks, a function for another type, or a bare Scope in AnyOf or When.
//
// The builder calls it. A Change that would fail it passes everything, and logs why once.
func (c Change) Validate(obj client.Object) error {
	if c.rule == nil {
		return nil
	}
	return c.rule.validate(obj)
}

func (c Change) admits(obj client.Object) bool {
	return c.rule == nil || c.rule.judge(obj, func() bool { return c.covers(obj) })
}

func (c Change) covers(obj client.Object) bool {
	return c.rule == nil || c.rule.covers == nil || c.rule.covers(obj)
}

func (c Change) passes(u update) bool { return c.rule == nil || c.rule.passes(u) }
