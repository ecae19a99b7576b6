// Package engine is what runs after a controller has been built: the way of an event from an informer to the queue,
// and the way of a request from the queue to the reconciler. docs/architecture.md follows both.
package engine
