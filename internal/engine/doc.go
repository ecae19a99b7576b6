// Package engine runs a controller after it has been built. It takes each event from an informer to the queue, and each
// request from the queue to the reconciler. docs/architecture.md describes both paths.
package engine
