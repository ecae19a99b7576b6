package external

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/quietwatch/quietwatch/internal/object"
)

// holding is what a visit does about a missing finalizer.
type holding int

const (
	callers  holding = iota // a Guard's caller has a finalizer of its own
	added                   // it adds the finalizer
	withheld                // another writer keeps removing it, so it is added later
)

// The finalizer is added three times at once. After that, each time waits twice as long as the one before.
const (
	promptFinalizers       = 3
	firstFinalizerDelay    = time.Second
	longestFinalizerDelay  = 10 * time.Minute
	forgetFinalizersWithin = 2 * longestFinalizerDelay
)

// finalizers counts how often the finalizer has been added lately.
type finalizers struct {
	count  int
	last   time.Time
	warned bool
}

func (f *finalizers) added() {
	if time.Since(f.last) > forgetFinalizersWithin {
		f.count = 0
	}
	f.count, f.last = f.count+1, time.Now()
}

// delay returns how much longer the finalizer must wait.
func (f *finalizers) delay() time.Duration {
	if f.count < promptFinalizers {
		return 0
	}
	return min(firstFinalizerDelay<<min(f.count-promptFinalizers, 10), longestFinalizerDelay) - time.Since(f.last)
}

func (v *visit[T]) held() bool { return slices.Contains(v.stored.GetFinalizers(), v.finalizer) }

func (v *visit[T]) finalizerDue() bool {
	return v.holding == added && !v.held() && !object.Terminating(v.stored)
}

// hold makes the next write add the finalizer if that is missing, or returns how long that must wait.
func (v *visit[T]) hold(ctx context.Context) (time.Duration, error) {
	if v.holding = added; v.held() || v.finalizers.delay() <= 0 {
		return 0, nil
	}
	if err := v.beLive(ctx); err != nil || v.held() {
		return 0, err
	}
	if v.holding = withheld; !v.finalizers.warned {
		v.finalizers.warned = true
		v.warn(ctx, eventFinalizerRemoved, fmt.Sprintf("Another writer keeps removing the finalizer %s, so it is added "+
			"again less and less often. If the object is deleted meanwhile, its outside resource is left. Make that "+
			"writer keep the finalizers of others", v.finalizer))
	}
	return max(v.finalizers.delay(), 1), nil
}

// release removes the finalizer.
func (v *visit[T]) release(ctx context.Context) error {
	names := slices.DeleteFunc(slices.Clone(v.stored.GetFinalizers()), func(n string) bool { return n == v.finalizer })
	if _, err := patchMetadata(ctx, v.client, v.stored, metadataPatch{Finalizers: &names}); err != nil {
		return fmt.Errorf("removing the finalizer: %w", err)
	}
	return nil
}
