package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/pacing"
)

var done = reconcile.Result{}

// onEachQueue runs the test with upstream's two queues, and with one of the user's.
func onEachQueue(t *testing.T, options controller.Options, f answer, test func(*bubble, *poker)) {
	plainQueue, own := options, options
	plainQueue.UsePriorityQueue = ptr.To(false)
	own.NewQueue = func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) enqueue.Queue {
		return workqueue.NewTypedRateLimitingQueue(limiter)
	}
	for name, options := range map[string]controller.Options{"priority": options, "plain": plainQueue, "own": own} {
		t.Run(name, func(t *testing.T) {
			var p poker
			inBubble(t, func(b *builder.Builder) *builder.Builder { return b.WithOptions(options).WatchesRawSource(&p) },
				f, func(b *bubble) { test(b, &p) })
		})
	}
}

func TestEventsMergeIntoTheReconcileAfterTheWait(t *testing.T) {
	onEachQueue(t, controller.Options{}, writing(1, done, nil), func(b *bubble, p *poker) {
		b.create("a")
		for range 3 {
			p.poke("a", 0)
			time.Sleep(second)
		}
		b.deliver()
		b.expect("a", 0, 3)
	})
}

func TestTheOnlyWorkerIsFreeMeanwhile(t *testing.T) {
	onEachQueue(t, controller.Options{MaxConcurrentReconciles: 1}, writing(1, done, nil), func(b *bubble, p *poker) {
		b.create("a")
		p.poke("a", 0)
		time.Sleep(second)
		b.create("b")
		time.Sleep(second)
		b.deliver()
		b.expect("a", 0, 2)
		b.expect("b", 1)
	})
}

func TestAWaitTimesOutAndTheLateEventWakes(t *testing.T) {
	onEachQueue(t, controller.Options{}, writing(1, done, nil), func(b *bubble, p *poker) {
		b.create("a")
		time.Sleep(2 * second)
		p.poke("a", 0)
		time.Sleep(598 * second) // Several sweeps pass.
		b.deliver()
		b.expect("a", 0, 120, 600)
	})
}

func TestNothingWaitsOnAStalledInformerUntilItDelivers(t *testing.T) {
	onEachQueue(t, controller.Options{}, writing(100, done, nil), func(b *bubble, p *poker) {
		b.create("a")
		b.create("b")
		p.poke("a", 0)
		time.Sleep(126 * second)
		p.poke("b", 0)
		p.poke("b", 0)
		time.Sleep(4 * second)
		b.deliver() // Each runs once more, and writes.
		time.Sleep(second)
		p.poke("b", 0)
		time.Sleep(second)
		b.deliver()
		b.expect("b", 0, 126, 126, 130, 132)
	})
}

func TestNeitherARequeueAfterNorAPollEndsTheWait(t *testing.T) {
	onEachQueue(t, controller.Options{}, writing(1, reconcile.Result{RequeueAfter: 2 * second}, nil),
		func(b *bubble, p *poker) {
			b.create("a")
			p.poke("a", 0)
			time.Sleep(3 * second)
			b.deliver()
			b.expect("a", 0, 3)
		})
	onEachQueue(t, controller.Options{}, writing(1, done, pacing.Waiting("not yet")), func(b *bubble, _ *poker) {
		b.create("a")
		time.Sleep(3 * second)
		b.deliver()
		b.expect("a", 0, 3)
	})
}

func TestWaitingKeepsTheBackoff(t *testing.T) {
	options := controller.Options{
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](second, time.Hour),
	}
	onEachQueue(t, options, writing(4, done, errors.New("failed")), func(b *bubble, _ *poker) {
		b.create("a")
		for _, lag := range []time.Duration{1500, 2500, 4500, 1000} {
			time.Sleep(lag * time.Millisecond)
			b.deliver()
		}
		// The first three retries fall due after 1, 2 and 4 seconds, and wait for their events. The last takes 8.
		b.expect("a", 0, 1.5, 4, 8.5, 16.5)
	})
}

func TestAParkedRequestKeepsItsHighestPriority(t *testing.T) {
	var p poker
	slow := func(ctx context.Context, n int, write func()) (reconcile.Result, error) {
		if causes := explain.Causes(ctx); causes[0].Object.Name == "a" && n == 0 {
			write()
		} else {
			time.Sleep(second)
		}
		return done, nil
	}
	inBubble(t, func(b *builder.Builder) *builder.Builder { return b.WatchesRawSource(&p) }, slow, func(b *bubble) {
		b.create("a")
		p.poke("a", 1)
		p.poke("a", 9)
		p.poke("busy", 0)
		p.poke("middle", 5)
		b.deliver()
		b.expect("a", 0, 1)
		b.expect("middle", 2)
	})
}

func TestAParkedRequestIsNoReconcileInTheMetrics(t *testing.T) {
	var p poker
	named := func(b *builder.Builder) *builder.Builder { return b.Named("parked").WatchesRawSource(&p) }
	total := func(g *WithT) (sum float64) {
		families, err := ctrlmetrics.Registry.Gather()
		g.Expect(err).NotTo(HaveOccurred())
		for _, family := range families {
			for _, m := range family.GetMetric() {
				if family.GetName() == "controller_runtime_reconcile_total" && m.GetLabel()[0].GetValue() == "parked" {
					sum += m.GetCounter().GetValue()
				}
			}
		}
		return sum
	}
	inBubble(t, named, writing(1, done, nil), func(b *bubble) {
		before := total(b.WithT)
		b.create("a")
		p.poke("a", 0)
		b.Expect(total(b.WithT) - before).To(BeEquivalentTo(1))
		b.deliver()
		b.Expect(total(b.WithT) - before).To(BeEquivalentTo(2))
	})
}

func TestAWriteAloneCausesNoFurtherReconcile(t *testing.T) {
	inBubble(t, plain, writing(100, done, nil), func(b *bubble) {
		b.create("a")
		time.Sleep(time.Minute)
		b.deliver()
		b.expect("a", 0)
	})
}
