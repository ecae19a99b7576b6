// Package harness is the line from the library to the test harness, which the library cannot import.
// The harness puts itself in the manager's base context; in production nothing is there.
package harness

import "context"

// AwaitedRetries is how many retries in a row, of a reconcile or of a lookup, a harness waits for.
const AwaitedRetries = 5

// Hooks is what a harness offers.
type Hooks interface {
	// Busy keeps the operator from counting as settled until done is called.
	Busy(reason string) (done func())
}

type key struct{}

// Into returns a context that carries hooks.
func Into(ctx context.Context, hooks Hooks) context.Context {
	return context.WithValue(ctx, key{}, hooks)
}

// Busy reports background work that may still enqueue a request. Calling done twice is harmless.
func Busy(ctx context.Context, reason string) (done func()) {
	if hooks, ok := ctx.Value(key{}).(Hooks); ok {
		return hooks.Busy(reason)
	}
	return func() {}
}

// Auditing reports whether a harness is running an audit, which pacing must not slow down.
func Auditing(ctx context.Context) bool {
	auditor, ok := ctx.Value(key{}).(interface{ Auditing() bool })
	return ok && auditor.Auditing()
}
