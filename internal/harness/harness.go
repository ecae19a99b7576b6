// Package harness is the line from the library to the test harness, which the library cannot import.
// The harness puts itself in the manager's base context; in production nothing is there.
package harness

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// AwaitedRetries is how many retries in a row, of a reconcile or of a lookup, a harness waits for.
const AwaitedRetries = 5

// Hooks is what a harness offers.
type Hooks interface {
	// Busy keeps the operator from counting as settled until done is called.
	Busy(reason string) (done func())
	// Unpaced reports whether an audit is running or time is being advanced. Pacing must not slow those down.
	Unpaced() bool
	// Auditing reports whether an audit is running, whose edits the operator is meant to undo.
	Auditing() bool
	// Stepping reports whether a test is waiting for the operator to settle. Nothing is postponed meanwhile.
	Stepping() bool
}

// Queue is a controller's queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Gate is a queue that holds requests back. A harness goes between it and the queue that it wraps, so that both see
// every add, and the gate tells the harness of the requests that it has parked.
type Gate interface {
	Queue
	// Observe replaces the wrapped queue with what wrap returns. It is called before the queue is used.
	Observe(hooks Hooks, wrap func(Queue) Queue)
	// ReleasePostponed lets the postponed requests run.
	ReleasePostponed()
}

// Requeuer is the queue of a harness.
type Requeuer interface {
	// Requeue adds a request as if its reconciler had asked for that, so that no step waits for it.
	Requeue(request reconcile.Request, after time.Duration, priority int)
}

// None is the Hooks of a program that runs without a harness.
type None struct{}

// Busy does nothing.
func (None) Busy(string) (done func()) { return func() {} }

// Unpaced is always false.
func (None) Unpaced() bool { return false }

// Auditing is always false.
func (None) Auditing() bool { return false }

// Stepping is always false.
func (None) Stepping() bool { return false }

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
