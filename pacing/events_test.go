package pacing_test

import (
	"testing"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/pacing"
)

// stream edits an object every 70 ms, which keeps clear of whole seconds.
func (b *bubble) stream(name string, edits int) {
	for range edits {
		b.edit(name)
		time.Sleep(70 * time.Millisecond)
	}
}

func TestAHotObjectIsDampedAndOthersAreNot(t *testing.T) {
	inBubble(t, exactly(pacing.Policy{Burst: 3}), succeed, func(b *bubble) {
		b.stream("hot", 50)
		b.edit("calm")
		time.Sleep(16500 * time.Millisecond)
		b.stream("hot", 2)
		b.expect("hot", 0, 0.07, 0.14, 1, 2, 3, 4, 20, 20.07)
		b.expect("calm", 3.5)
	})
}

func TestDampingCanBeOff(t *testing.T) {
	for _, off := range []chain{unpaced, exactly(pacing.Policy{Burst: -1}), exactly(pacing.Policy{}, "*.burst=never")} {
		inBubble(t, off, succeed, func(b *bubble) {
			if b.stream("hot", 200); len(b.times("hot")) != 200 {
				t.Errorf("ran %d times, want 200", len(b.times("hot")))
			}
		})
	}
}

func TestDebounceCountsFromTheFirstEvent(t *testing.T) {
	debounced := exactly(pacing.Policy{Debounce: 8 * second})
	ownQueue := func(b *builder.Builder) *builder.Builder {
		return debounced(b).WithOptions(controller.Options{
			NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) enqueue.Queue {
				return workqueue.NewTypedRateLimitingQueue(limiter)
			},
		})
	}
	for _, configure := range []chain{debounced, ownQueue} {
		inBubble(t, configure, succeed, func(b *bubble) {
			b.stream("a", 100)
			time.Sleep(93 * second)
			b.expect("a", 8)
			b.stream("a", 250)
			time.Sleep(time.Minute)
			b.expect("a", 8, 108, 116.05, 124.1)
		})
	}
}
