package envtest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

// maxAdvanced is how many reconciles one Advance may run.
const maxAdvanced = 10_000

// During waits until the operator has settled, calls act, and waits again. It returns every reconcile in between, and
// what they changed. If the context ends first, the error names what was still busy.
//
// Requeues are held until it returns, so use [Operator.Advance] to run those. It cannot wait for channel sources,
// goroutines, other caches or other processes. The [manual] says what a step waits for.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/testing.md#steps
func (o *Operator) During(ctx context.Context, act func() error) (Activity, error) {
	if act == nil {
		return Activity{}, errors.New("envtest: During: act is nil: pass a function, even an empty one")
	}
	end, err := o.beginStep("During")
	if err != nil {
		return Activity{}, err
	}
	defer end()
	defer o.tracker.Hold()()

	if err := o.tracker.Settle(ctx); err != nil {
		return Activity{}, fmt.Errorf("envtest: before act: %w", err)
	}
	defer o.tracker.Record(settle.Recording{Judge: o.judge})()
	if err := act(); err != nil {
		return Activity{}, fmt.Errorf("envtest: act: %w", err)
	}
	if err := o.tracker.Settle(ctx); err != nil {
		return Activity{}, fmt.Errorf("envtest: after act: %w", err)
	}
	return newActivity(o.tracker.TakeOutcomes(), o.tracker.Controllers()), nil
}

// Advance runs the requeues, polls and retries that fall due within d, in order and without waiting for them. That
// includes those due at exactly d. The operator settles after each one. Advance returns every reconcile that ran,
// and what they changed. Reconciles that are already queued or running count too. To leave them out, make the
// change that causes them inside [Operator.During].
//
// Only the timers of the controllers' queues move. A reconciler that reads the clock sees the real time. Damping and
// debounce are off meanwhile. Advance fails after 10,000 reconciles, and returns those beside the error.
func (o *Operator) Advance(ctx context.Context, d time.Duration) (Activity, error) {
	if d < 0 {
		return Activity{}, fmt.Errorf("envtest: Advance: %s is negative: time only moves forward", d)
	}
	end, err := o.beginStep("Advance")
	if err != nil {
		return Activity{}, err
	}
	defer end()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errTooMany, count := fmt.Errorf("more than %d reconciles ran: advance by less, or look for a loop", maxAdvanced), 0
	defer o.tracker.Record(settle.Recording{Judge: o.judge, Unpaced: true, OnRun: func() {
		if count++; count > maxAdvanced {
			cancel(errTooMany)
		}
	}})()
	defer o.tracker.Hold()() // This releases postponed requests, which must be recorded.
	if err = o.tracker.Advance(ctx, d); errors.Is(context.Cause(ctx), errTooMany) {
		err = errTooMany
	}
	if err != nil {
		err = fmt.Errorf("envtest: Advance: %w", err)
	}
	return newActivity(o.tracker.TakeOutcomes(), o.tracker.Controllers()), err
}

// beginStep keeps other steps out until end is called.
func (o *Operator) beginStep(name string) (end func(), err error) {
	switch {
	case o.cancelFunc() == nil:
		return nil, fmt.Errorf("envtest: %s: the operator is not running: call Start first", name)
	case !o.step.TryLock():
		return nil, fmt.Errorf("envtest: %s: another During is under way, or an Advance or an Audit: "+
			"take one step at a time", name)
	}
	return o.step.Unlock, nil
}
