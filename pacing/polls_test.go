package pacing_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/pacing"
)

const second = time.Second

var (
	errWaiting  = pacing.Waiting("not yet")
	errReal     = errors.New("broken")
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "a", errReal)
)

// returning gives the errors in turn, and then succeeds.
func returning(errs ...error) answer {
	return func(_ context.Context, n int) (reconcile.Result, error) {
		if n < len(errs) {
			return reconcile.Result{}, errs[n]
		}
		return reconcile.Result{}, nil
	}
}

func TestWhenAnObjectRunsAgain(t *testing.T) {
	waits := func(n int) answer { return returning(slices.Repeat([]error{errWaiting}, n)...) }
	drifts := func(d time.Duration) answer {
		return func(ctx context.Context, _ int) (reconcile.Result, error) { return pacing.DriftAfter(ctx, d), nil }
	}
	deadline := func(d time.Duration) answer {
		return func(context.Context, int) (reconcile.Result, error) { return reconcile.Result{RequeueAfter: d}, nil }
	}
	every40 := pacing.Policy{DriftInterval: 40 * second, AllowAnnotations: true}
	ownLimiter := func(b *builder.Builder) *builder.Builder {
		limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](7*second, 7*second)
		return exactly(pacing.Policy{}, "*.minBackoff=1s")(b).WithOptions(controller.Options{RateLimiter: limiter})
	}
	for name, c := range map[string]struct {
		chain       chain
		answer      answer
		annotations []string
		want        []float64 // within 100 seconds
	}{
		"never, by default":         {exactly(pacing.Policy{}), succeed, nil, []float64{0}},
		"waiting, with no pacing":   {unpaced, waits(7), nil, []float64{0, 1, 3, 7, 15, 31, 61, 91}},
		"waiting, wrapped":          {unpaced, returning(fmt.Errorf("a: %w", errWaiting)), nil, []float64{0, 1}},
		"waiting beside an error":   {unpaced, returning(errors.Join(errWaiting, errReal)), nil, []float64{0, 0.005}},
		"waiting below the default": {exactly(pacing.Policy{PollInterval: second / 2}), waits(2), nil, []float64{0, 0.5, 1}},
		"waiting with no poll":      {exactly(pacing.Policy{}, "*.pollInterval=never"), waits(2), nil, []float64{0}},
		"waiting starts over": {
			exactly(every40), returning(errWaiting, errWaiting, nil, errWaiting), nil, []float64{0, 1, 3, 43, 44, 84},
		},
		"backoff": {
			exactly(pacing.Policy{MinBackoff: second, MaxBackoff: 2 * second}), returning(errReal, errReal, errReal),
			nil, []float64{0, 1, 3, 5},
		},
		"conflicts, by the user's limiter": {ownLimiter, returning(errConflict, errReal), nil, []float64{0, 7, 14}},
		"drift":                            {exactly(every40), succeed, nil, []float64{0, 40, 80}},
		"DriftAfter beats the policy":      {exactly(every40), drifts(70 * second), nil, []float64{0, 70}},
		"DriftAfter of zero":               {exactly(every40), drifts(0), nil, []float64{0}},
		"DriftAfter with no pacing":        {unpaced, drifts(70 * second), nil, []float64{0, 70}},
		"a pattern beats DriftAfter":       {exactly(every40, "*.driftInterval=90s"), drifts(second), nil, []float64{0, 90}},
		"the longest pattern": {
			exactly(every40, "con*.driftInterval=60s,*.driftInterval=90s"), succeed, nil, []float64{0, 60},
		},
		"the exact name": {
			exactly(every40, "configmap.driftInterval=never", "*configmap*.driftInterval=9s"), drifts(second), nil, []float64{0},
		},
		"the annotation beats all": {
			exactly(every40, "configmap.driftInterval=9s"), drifts(second), []string{"drift-interval", " 1M "}, []float64{0, 60},
		},
		"the annotation says never": {exactly(every40), succeed, []string{"drift-interval", "Never"}, []float64{0}},
		"annotations not allowed": {
			exactly(pacing.Policy{}), succeed, []string{"drift-interval", "1m", "paused", "true"}, []float64{0},
		},
		"paused":               {exactly(every40), succeed, []string{"paused", " True"}, nil},
		"a deadline is kept":   {exactly(every40, "*.driftInterval=1h"), deadline(45 * second), nil, []float64{0, 45, 90}},
		"drift before one":     {exactly(every40), deadline(time.Hour), nil, []float64{0, 40, 80}},
		"not after a terminal": {exactly(every40), returning(reconcile.TerminalError(errConflict)), nil, []float64{0}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, c.chain, c.answer, func(b *bubble) {
				b.edit("a", c.annotations...)
				time.Sleep(100 * second)
				b.expect("a", c.want...)
			})
		})
	}
}

func TestAnEventEndsAWaitAndADeletionEndsPolls(t *testing.T) {
	policy := pacing.Policy{MinPollInterval: 20 * second, DriftInterval: 10 * second}
	inBubble(t, exactly(policy), returning(errWaiting), func(b *bubble) {
		b.edit("a")
		time.Sleep(3 * second)
		b.edit("a")
		time.Sleep(11 * second)
		b.Send(watch.Deleted, b.object("a"))
		time.Sleep(time.Hour)
		b.expect("a", 0, 3, 13, 14)
	})
}

func TestAPauseStopsPollsUntilItEnds(t *testing.T) {
	inBubble(t, exactly(pacing.Policy{DriftInterval: 10 * second, AllowAnnotations: true}), succeed, func(b *bubble) {
		b.edit("a")
		b.edit("a", "paused", "true")
		time.Sleep(100 * second)
		b.edit("a", "paused", "false")
		time.Sleep(15 * second)
		b.expect("a", 0, 100, 110)
	})
}

func TestJitterSpreadsObjectsAndAnEditOvertakesTheirPolls(t *testing.T) {
	const count = 10_000
	paced := func(b *builder.Builder) *builder.Builder {
		return b.WithPacing(pacing.Policy{DriftInterval: 1000 * second})
	}
	release := make(chan struct{}, 1)
	inBubble(t, paced, func(_ context.Context, n int) (reconcile.Result, error) {
		for n == 2*count && len(release) == 0 { // One poll of the second round holds up the only worker.
			time.Sleep(second)
		}
		return reconcile.Result{}, nil
	}, func(b *bubble) {
		for i := range count {
			b.Send(watch.Added, b.object(fmt.Sprint(i)))
		}
		time.Sleep(1200 * second)
		var tenths [10]int
		for _, at := range b.times("")[count:] {
			tenths[min(int(at-900)/20, 9)]++ // A poll outside 900 to 1,100 seconds fails here too.
		}
		if slices.Min(tenths[:]) < 800 || slices.Max(tenths[:]) > 1200 { // Over six standard deviations.
			t.Errorf("polls in each tenth of the window: %v", tenths)
		}

		time.Sleep(1200 * second)
		b.edit("edited")
		release <- struct{}{}
		time.Sleep(2 * second)
		if runs := b.times(""); len(runs) != 3*count+1 || b.runs[2*count+1].name != "edited" {
			t.Errorf("after %d runs, %q came first", len(runs), b.runs[2*count+1].name)
		}
	})
}

func TestIsWaiting(t *testing.T) {
	for _, c := range []struct {
		err  error
		want bool
	}{
		{nil, false},
		{errReal, false},
		{pacing.Waiting("for %w", errReal), true},
		{errors.Join(errWaiting, fmt.Errorf("a: %w", errWaiting)), true},
		{utilerrors.NewAggregate([]error{errWaiting}), true},
		{utilerrors.NewAggregate([]error{errWaiting, errReal}), false},
		{fmt.Errorf("%w: %w", errWaiting, errReal), false},
	} {
		if got := pacing.IsWaiting(c.err); got != c.want {
			t.Errorf("IsWaiting(%v) = %v", c.err, got)
		}
	}
}
