package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/diagnosis"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/postpone"
	"github.com/quietwatch/quietwatch/internal/report"
	"github.com/quietwatch/quietwatch/internal/runctx"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

var errPanicked = errors.New("the reconciler panicked")

// run is one reconcile. It is also that reconcile's context, where runctx.Key finds it.
type run struct {
	context.Context
	controller *Controller
	request    reconcile.Request

	journal      journal.Run
	reads        *tracking.Run // nil without WatchesReads
	unwanted     *unwanted     // nil unless the rules would have dropped it
	eventsBefore uint64        // see ledger.beginRun
	postponing   postpone.Reconcile
	diagnosing   diagnosis.Run
	skipped      skipped
	renewing     bool     // it skips no write
	afterEnd     []func() // guarded by the lock of running

	// The reconciler may use several goroutines, and one of them may outlive it.
	drift                     atomic.Pointer[time.Duration]
	wrote, worked, conflicted atomic.Bool
	mayHaveWorked             atomic.Bool // so no rule is proposed against its causes
	looked                    atomic.Bool // for an object that is missing, and of a kind that is not watched
	askedOfPause              atomic.Bool
	heldByPause               atomic.Bool // so it did not repeat the reads of the failed attempt
	ended                     atomic.Bool
}

func (r *run) Value(key any) any {
	if key == (runctx.Key{}) {
		return r
	}
	return r.Context.Value(key)
}

// Causes is for explain.Causes.
func (r *run) Causes() []journal.Explanation { return r.journal.Causes() }

// NoteWork is for pacing.NoteWork.
func (r *run) NoteWork() { r.worked.Store(true) }

// SetDrift is for pacing.DriftAfter.
func (r *run) SetDrift(d time.Duration) { r.drift.Store(&d) }

// Reconcile calls the user's reconciler for a request that the gate has let through.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r := c.begin(ctx, request)
	obj := c.annotated(request)
	pacing := c.pacer.Begin(request, obj, c.gate.hooks.Unpaced())
	if pacing.BadAnnotation != nil {
		report.Event{
			Type: corev1.EventTypeWarning, Reason: "InvalidAnnotation", Action: "Reconcile", Note: pacing.BadAnnotation.Error(),
		}.Send(ctx, c.recorder, obj)
	}

	ending, out := pace.Ending{Err: errPanicked}, pace.Outcome{Err: errPanicked}
	defer func() { r.end(ending, out) }()
	ending.Result, ending.Err = c.reconciler.Reconcile(r, request)
	ending.Drift = r.drift.Load()
	ending.Gone = c.primary != nil && c.pacer.MayPoll(pacing, ending) && c.primary.get(request.NamespacedName) == nil
	out = c.pacer.End(ctx, pacing, ending)
	return out.Result, out.Err
}

func (c *Controller) begin(ctx context.Context, request reconcile.Request) *run {
	r := &run{Context: ctx, controller: c, request: request, journal: c.journal.Begin(request)}
	if r.journal.Unwanted() {
		r.unwanted = &unwanted{}
	}
	if c.log.V(1).Enabled() {
		var causes []string
		for _, cause := range r.Causes() {
			causes = append(causes, cause.String())
		}
		log.FromContext(ctx).V(1).Info("The request was woken", "causes", causes)
	}
	c.waits.begin(request)
	r.renewing = c.skipsNoOps && c.habits.Begin(request)
	r.eventsBefore = c.ledger.beginRun(request)
	if c.tracker != nil {
		r.reads = c.tracker.Begin(request)
	}
	if r.diagnosing.Request, r.diagnosing.Began = request.NamespacedName, r.journal.Began; c.instrumented {
		c.detector.Begin(&r.diagnosing)
	}
	c.running.add(r)
	r.postponing = c.postponer.Begin(request, postpone.Start{Timer: r.journal.Timer, Pathless: r.journal.Unweighed()})
	return r
}

// end finishes the reconcile. It takes what the reconciler returned, and the outcome that the pacer derived from it.
func (r *run) end(ending pace.Ending, out pace.Outcome) {
	c := r.controller
	r.ended.Store(true)
	if r.reads != nil {
		//nolint:staticcheck // Upstream still honours Requeue.
		r.reads.End(ending.Err == nil && !ending.Result.Requeue && !r.heldByPause.Load())
	}
	if r.unwanted != nil && r.unwanted.changed.Load() != nil {
		r.reportMiss()
	}
	name, next := classify(out)
	if !r.askedOfPause.Load() { // The reconciler may have returned before it reached package external.
		r.journal.CarryCause()
	}
	effect := journal.Effect{
		Worked: r.worked.Load(), Conflict: r.conflicted.Load(), Unclear: ending.Err != nil || r.mayHaveWorked.Load(),
	}
	r.journal.End(name, effect, next, out.Result.RequeueAfter, ending.AskedDelay())
	if c.postponer.End(r.postponing, postpone.Outcome{
		Wrote: r.wrote.Load(), Worked: r.worked.Load(), Conflict: r.conflicted.Load(), Failed: ending.Err != nil,
		Requeue: next == journal.Requeue || next == journal.Waiting, Retry: next == journal.Retry,
	}) {
		c.gate.releasePostponed(r.request)
	}
	c.running.remove(r)

	retried := ending.Err != nil && next == journal.Retry
	if c.skipsNoOps {
		r.endSkipping(ending.Err != nil, retried)
	}
	if c.instrumented {
		r.endDiagnosing(ending, next)
	}
	for _, id := range c.ledger.endRun(r.request, retried) {
		c.wake(id, r.request)
	}
}

// classify returns the name of an outcome, and the timer event that will requeue the request, if any.
func classify(out pace.Outcome) (string, journal.Event) {
	switch timed := out.Result.RequeueAfter > 0; {
	case out.Err != nil && errors.Is(out.Err, reconcile.TerminalError(nil)):
		return "error", ""
	case out.Err != nil:
		return "error", journal.Retry
	case out.Waiting && timed:
		return "waiting", journal.Waiting
	case out.Waiting:
		return "waiting", ""
	case out.Drift:
		return "success", journal.Drift
	case timed:
		return "requeue", journal.Requeue
	case out.Result.Requeue: //nolint:staticcheck // Deprecated, and still honoured upstream.
		return "requeue", journal.Retry
	}
	return "success", ""
}
