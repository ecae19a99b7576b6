// Package runctx defines the context key for the state of a reconcile. That state's type belongs to the engine, which
// the packages that need it cannot import, so each of them declares the methods that it uses.
package runctx

import "context"

// Key is the context key for the state of a reconcile.
type Key struct{}

// From returns the state of the reconcile that ctx belongs to. It returns false for any other context.
func From[Methods any](ctx context.Context) (Methods, bool) {
	run, ok := ctx.Value(Key{}).(Methods)
	return run, ok
}
