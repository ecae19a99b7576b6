package pace

import (
	"context"
	"errors"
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
)

// quietConflicts is how many conflicts in a row are retried without an error.
const quietConflicts = 4

// ShortestDrift is the shortest drift interval that is not taken for a typing mistake, such as 1ms for 1m.
const ShortestDrift = time.Second

// Pacer paces the requests of one controller.
type Pacer struct {
	Policy

	paced          bool
	driftOverride  string
	warnedOverride atomic.Bool
	warnedShort    atomic.Bool
	epoch          time.Time

	mu       sync.Mutex
	states   compact.Map[reconcile.Request, state]
	scratch  state // lent to update's function, which saves an allocation
	sweeping bool
}

// New makes a Pacer. If r is nil, the Pacer handles only Waiting.
func New(r *Resolved) *Pacer {
	if r == nil {
		policy := Policy{
			MinPollInterval: defaults.MinPollInterval, PollInterval: defaults.PollInterval,
			MinBackoff: defaults.MinBackoff, MaxBackoff: defaults.MaxBackoff,
		}
		return &Pacer{Policy: policy, epoch: time.Now()}
	}
	p := &Pacer{Policy: r.Policy, paced: true, epoch: time.Now()}
	if o := r.origins[drift]; o.entry != nil {
		p.driftOverride = o.entry.text
	}
	return p
}

// Outcome is the result of a reconcile, as controller-runtime's controller should get it.
type Outcome struct {
	Result         reconcile.Result
	Err            error
	Waiting, Drift bool // what the RequeueAfter is for
}

// Run is the pacer's part of one reconcile.
type Run struct {
	// BadAnnotation is set the first time that the object has an annotation that cannot be read.
	BadAnnotation error

	request   reconcile.Request
	before    state
	annotated time.Duration // the object's own drift interval, or 0
}

// Begin is called before the reconciler. Obj is the For object if annotations are allowed and it exists. If free is
// true, the reconcile does not count against the burst.
func (p *Pacer) Begin(request reconcile.Request, obj client.Object, free bool) Run {
	run := Run{request: request}
	if p.AllowAnnotations {
		var asked wishes
		asked, run.BadAnnotation = p.annotationsOf(request, obj)
		run.annotated = asked.drift
	}
	p.update(request, func(s *state) {
		run.before, s.deleted = *s, false
		if !free {
			p.spend(s)
		}
	})
	return run
}

// Ending is what a reconciler returned.
type Ending struct {
	Result reconcile.Result
	Err    error
	Drift  *time.Duration // from DriftAfter, or nil
	// Gone says that the For object no longer exists. It matters only if MayPoll.
	Gone bool
}

// AskedDelay returns the RequeueAfter, or 0 if it is a drift poll or the reconcile failed.
func (e Ending) AskedDelay() time.Duration {
	if e.Err != nil && !IsWaiting(e.Err) || e.Drift != nil && *e.Drift == e.Result.RequeueAfter {
		return 0
	}
	return max(e.Result.RequeueAfter, 0)
}

// MayPoll reports whether End might add a drift poll.
func (p *Pacer) MayPoll(run Run, e Ending) bool {
	return p.paced && e.Err == nil && (p.DriftInterval > 0 || run.annotated > 0 || e.Drift != nil)
}

// End is called after the reconciler.
func (p *Pacer) End(ctx context.Context, run Run, e Ending) Outcome {
	request, before, result, err := run.request, run.before, e.Result, e.Err
	if e.Drift != nil && *e.Drift > 0 && *e.Drift < ShortestDrift && !p.warnedShort.Swap(true) {
		log.FromContext(ctx).Info("Warning: pacing.DriftAfter was given an interval below one second, so the object "+
			"is reconciled almost without a pause. Check the unit. This is logged once", "interval", e.Drift.String())
	}
	out, waits, conflicts := Outcome{Result: result, Err: err}, before.waits, uint8(0)
	switch {
	case IsWaiting(err):
		log.FromContext(ctx).V(1).Info("The reconciler is waiting", "reason", err.Error())
		if out = p.wait(result, waits); p.pollsWhileWaiting() {
			waits = min(waits+1, 64)
		}
	case p.paced && isConflict(err):
		if conflicts = min(before.conflicts, quietConflicts) + 1; conflicts <= quietConflicts {
			log.FromContext(ctx).V(1).Info("Retrying after a conflict", "cause", err.Error())
			//nolint:staticcheck // It is the only way to the controller's own backoff without an error.
			out = Outcome{Result: reconcile.Result{Requeue: true, Priority: result.Priority}}
		}
	case err == nil:
		out, waits = p.succeed(ctx, e, run.annotated), 0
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

func (p *Pacer) pollsWhileWaiting() bool { return p.MinPollInterval > 0 && p.PollInterval > 0 }

func (p *Pacer) wait(result reconcile.Result, earlier uint8) Outcome {
	if p.pollsWhileWaiting() {
		if pause := p.PauseAfter(int(earlier)+1, true); result.RequeueAfter <= 0 || pause < result.RequeueAfter {
			result.RequeueAfter = pause
		}
	}
	return Outcome{Result: result, Waiting: true}
}

// succeed adds the drift poll. Annotated is the interval from the object, or 0.
func (p *Pacer) succeed(ctx context.Context, e Ending, annotated time.Duration) Outcome {
	result, own := e.Result, e.Drift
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
			log.FromContext(ctx).Info("Warning: the reconciler returns a RequeueAfter that is shorter than the override's "+
				"interval, so the override has no effect. If the RequeueAfter is a poll, return pacing.DriftAfter instead. "+
				"This is logged once", "override", p.driftOverride)
		}
	case own != nil:
		interval = *own
	}
	//nolint:staticcheck // Requeue is deprecated, and still honoured upstream.
	if interval <= 0 || result.Requeue && deadline <= 0 || e.Gone {
		return Outcome{Result: result}
	}
	poll := p.spread(interval)
	if deadline > 0 && deadline <= poll {
		return Outcome{Result: result}
	}
	// If the poll replaces a RequeueAfter, it must not get low priority.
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
