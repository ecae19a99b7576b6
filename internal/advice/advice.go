// Package advice lets the builder ask a rule for warnings. A rule that would never wake as its author meant cannot
// be refused, since earlier releases accepted it.
package advice

import "sigs.k8s.io/controller-runtime/pkg/client"

// Probe is given to a rule's Validate in place of an object. The rule then adds its warnings, and returns no error.
type Probe struct {
	// Object is one of the watch's, or an empty one.
	client.Object
	// Typed is an object of the kind's Go type, or nil if the scheme has none.
	Typed client.Object
	// Namespaced may ask the API server's discovery.
	Namespaced func() (bool, error)

	// Warnings says what is wrong with a rule, by its name.
	Warnings map[string]string
	// Undecided says that a later object may bring another warning.
	Undecided bool
}
