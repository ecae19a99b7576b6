package pace

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/harness"
)

// quietConflicts is how many conflicts in a row are no error.
const quietConflicts = 4

// Pacer paces the requests of one controller.
type Pacer struct {
	Policy
	// Object returns a request's For object, shared with the cache, or nil if it is gone. It is nil with no For.
	Object func(context.Context, reconcile.Request) client.Object
	// Warn records a Warning event on an object.
	Warn func(obj client.Object, note string)

	paced          bool
	driftOverride  string
	warnedOverride atomic.Bool
	epoch          time.Time

	mu       sync.Mutex
	states   compact.Map[reconcile.Request, state]
	scratch  state // lent to update's function, which saves an allocation
	sweeping bool
}

// New makes a Pacer. With nil, it only carries out Waiting.
func New(r *Resolved) *Pacer {
	if r == nil {
		policy := Policy{MinPollInterval: defaults.MinPollInterval, PollInterval: defaults.PollInterval}
		return &Pacer{Policy: policy, epoch: time.Now()}
	}
	p := &Pacer{Policy: r.Policy, paced: true, epoch: time.Now()}
	if o := r.origins[drift]; o.entry != nil {
		p.driftOverride = o.entry.text
	}
	return p
}

// Outcome is a run's result as upstream's controller should get it.
type Outcome struct {
	Result         reconcile.Result
	Err            error
	Waiting, Drift bool // what the RequeueAfter is for
}

// run is the context of a paced reconcile.
type run struct {
	context.Context
	drift atomic.Pointer[time.Duration]
}

type runKey struct{}

func (r *run) Value(key any) any {
	if key == (runKey{}) {
		return r
	}
	return r.Context.Value(key)
}

// SetDrift records the drift interval that a reconcile asks for.
func SetDrift(ctx context.Context, d time.Duration) {
	if r, ok := ctx.Value(runKey{}).(*run); ok {
		r.drift.Store(&d)
	}
}

// Run calls the reconciler, unless the object is paused.
func (p *Pacer) Run(ctx context.Context, request reconcile.Request, reconciler reconcile.Reconciler) Outcome {
	asked := p.annotationsOf(ctx, request)
	if asked.paused && p.Holds(ctx, request) {
		log.FromContext(ctx).V(1).Info("The object is paused")
		return Outcome{}
	}
	var before state
	p.update(request, func(s *state) {
		before, s.deleted = *s, false
		if !harness.Auditing(ctx) {
			p.spend(s)
		}
	})
	this := &run{Context: ctx}
	result, err := reconciler.Reconcile(this, request)

	out, waits, conflicts := Outcome{Result: result, Err: err}, before.waits, uint8(0)
	switch {
	case IsWaiting(err):
		log.FromContext(ctx).V(1).Info("Waiting", "reason", err.Error())
		out, waits = p.wait(result, waits), min(waits+1, 64)
	case p.paced && isConflict(err):
		if conflicts = min(before.conflicts, quietConflicts) + 1; conflicts <= quietConflicts {
			log.FromContext(ctx).V(1).Info("Retrying after a conflict", "cause", err.Error())
			//nolint:staticcheck // It is the only way to the controller's own backoff without an error.
			out = Outcome{Result: reconcile.Result{Requeue: true, Priority: result.Priority}}
		}
	case err == nil:
		out, waits = p.succeed(ctx, request, result, this.drift.Load(), asked.drift), 0
	case errors.Is(err, reconcile.TerminalError(nil)):
		waits = 0
	}
	if before.deleted && err == nil {
		p.update(request, func(s *state) { *s = state{deleted: s.deleted} })
	} else if before.deleted || waits != before.waits || conflicts != before.conflicts {
		p.update(request, func(s *state) { s.waits, s.conflicts, s.deleted = waits, conflicts, s.deleted || before.deleted })
	}
	return out
}

func (p *Pacer) wait(result reconcile.Result, earlier uint8) Outcome {
	if p.MinPollInterval > 0 && p.PollInterval > 0 {
		doubled := min(math.Ldexp(float64(p.MinPollInterval), int(earlier)), float64(times(1, p.PollInterval)))
		if pause := p.spread(time.Duration(doubled)); result.RequeueAfter <= 0 || pause < result.RequeueAfter {
			result.RequeueAfter = pause
		}
	}
	return Outcome{Result: result, Waiting: true}
}

// succeed adds the drift poll. Own is from DriftAfter, or nil, and annotated is from the object, or 0.
func (p *Pacer) succeed(
	ctx context.Context, request reconcile.Request, result reconcile.Result, own *time.Duration, annotated time.Duration,
) Outcome {
	if !p.paced {
		return Outcome{Result: result}
	}
	if own != nil && result.RequeueAfter == *own {
		result.RequeueAfter = 0
	}
	interval, deadline := p.DriftInterval, result.RequeueAfter
	switch {
	case annotated != 0:
		interval = annotated
	case p.driftOverride != "":
		if deadline > 0 && (interval <= 0 || deadline < interval) && !p.warnedOverride.Swap(true) {
			log.FromContext(ctx).Info("Warning: the reconciler returns a RequeueAfter that comes before the override's "+
				"interval, and is kept as a deadline. If it is a poll, return pacing.DriftAfter instead. Logged once",
				"override", p.driftOverride)
		}
	case own != nil:
		interval = *own
	}
	//nolint:staticcheck // Requeue is deprecated, and still honoured upstream.
	if interval <= 0 || result.Requeue && deadline <= 0 || p.Object != nil && p.Object(ctx, request) == nil {
		return Outcome{Result: result}
	}
	poll := p.spread(interval)
	if deadline > 0 && deadline <= poll {
		return Outcome{Result: result}
	}
	// A poll that takes a deadline's place in the queue must not wait behind the others.
	if result.RequeueAfter = poll; result.Priority == nil && deadline <= 0 {
		result.Priority = ptr.To(handler.LowPriority)
	}
	return Outcome{Result: result, Drift: true}
}

func (p *Pacer) spread(d time.Duration) time.Duration {
	if p.Jitter <= 0 {
		return d
	}
	return max(time.Duration(float64(times(1, d))*(1+p.Jitter*(2*rand.Float64()-1))), 1)
}
