// Package runctx is the one context key under which a reconcile's run is found. The run is the engine's, which the
// packages that need it cannot import, so each names the methods that it uses.
package runctx

import "context"

// Key finds the run in a context.
type Key struct{}

// From returns the run of a reconcile's context. Elsewhere, it returns false.
func From[Methods any](ctx context.Context) (Methods, bool) {
	run, ok := ctx.Value(Key{}).(Methods)
	return run, ok
}
