package predicates

import (
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Change is a predicate that decides which updates matter. It also passes every lifecycle event. Create one with a
// function such as [PathChanged] or [GenerationChanged]. The zero value passes every event.
type Change struct {
	kindChecks
	rule *rule
}

type rule struct {
	definition
	passes func(update) bool
	// covers reports whether the lifecycle events of an object pass. If it is nil, they pass for all objects.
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
	return Change{rule: &rule{
		definition: definition{name: name, check: check},
		passes:     func(u update) bool { return u.lifecycle || u.finalizers || differs(u.before, u.after) },
	}}
}

// Create passes every create event, unless the Change comes from [Scope.When] and the object is outside that scope.
func (c Change) Create(e event.CreateEvent) bool { return c.admits(e.Object) }

// Delete passes every delete event, unless the Change comes from [Scope.When] and the object is outside that scope.
func (c Change) Delete(e event.DeleteEvent) bool { return c.admits(e.Object) }

// Generic passes every generic event, unless the Change comes from [Scope.When] and the object is outside that scope.
func (c Change) Generic(e event.GenericEvent) bool { return c.admits(e.Object) }

// Update passes an update that is a lifecycle event, or that contains what the Change looks for. If the Change comes
// from [Scope.When], that scope is checked first.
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

// Validate returns an error if the Change cannot be used for objects of obj's type. Examples are a malformed path, a
// path that the Go type does not have, a function for another type, and a Scope passed directly to AnyOf or When.
//
// This module's builder calls Validate for you. If an invalid Change is used anyway, it passes every event and logs the
// reason once.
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
