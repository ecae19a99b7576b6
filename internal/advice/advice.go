// Package advice lets the builder ask a rule for warnings. A rule that can never match as its author meant gets a
// warning and not an error, because earlier releases accepted it.
package advice

import "sigs.k8s.io/controller-runtime/pkg/client"

// Probe is given to a rule's Validate in place of an object. The rule then adds its warnings, and returns no error.
type Probe struct {
	// Object is an object from the watch, or an empty object of its kind.
	client.Object
	// Typed is an object of the kind's Go type, or nil if the scheme has none.
	Typed client.Object
	// Namespaced reports whether the kind is namespaced. It may call the discovery API.
	Namespaced func() (bool, error)

	// Warnings maps the name of a rule to what is wrong with it.
	Warnings map[string]string
	// Undecided is true if a later object may cause another warning.
	Undecided bool
}
