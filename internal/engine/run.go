package engine

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/pace"
)

func (r *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	this := &run{controller: r, request: request}
	entry := r.journal.Begin(ctx, request)
	if entry.Unwanted() {
		this.trial = &trial{Run: entry}
	}
	if r.log.V(1).Enabled() {
		var causes []string
		for _, cause := range entry.Causes() {
			causes = append(causes, cause.String())
		}
		log.FromContext(ctx).V(1).Info("Woken", "causes", causes)
	}
	out := pace.Outcome{Err: errPanicked}
	defer func() {
		outcome, next := classify(out)
		entry.End(outcome, next, out.Result.RequeueAfter)
	}()
	out = r.pacer.Run(entry, request, this)
	return out.Result, out.Err
}

var errPanicked = errors.New("the reconciler panicked")

// classify names an outcome, and the event by which the clock will bring the request back.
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

// run is one reconcile.
type run struct {
	controller *Controller
	request    reconcile.Request
	reads      intercept.ReadObserver
	trial      *trial // nil unless the rules would have dropped it
}

// Reconcile calls the user's reconciler, and observes its reads and writes.
func (r *run) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !r.controller.instrumented {
		return r.controller.reconciler.Reconcile(ctx, request)
	}
	for _, w := range r.controller.started() {
		w.ledger.RunBegins(request)
	}
	complete := false
	if tracker := r.controller.tracker; tracker != nil {
		reads := tracker.Begin(request)
		defer func() { reads.End(complete) }()
		r.reads = reads
	}
	result, err := r.controller.reconciler.Reconcile(intercept.WithObserver(ctx, r), request)
	complete = err == nil && !result.Requeue //nolint:staticcheck // Deprecated, and still honoured upstream.
	return result, err
}

func (r *run) Reads() intercept.ReadObserver { return r.reads }

func (r *run) Writing(write *intercept.Write) func(intercept.Reply) {
	var waiting []func(intercept.Reply)
	if r.trial != nil {
		waiting = append(waiting, r.tryWrite(write))
	}
	for _, w := range r.controller.started() {
		// The echo of a deletion always passes.
		if write.Verb != intercept.Delete && w.Kind.GroupKind() == write.Kind.GroupKind() &&
			w.cluster.GetConfig().Host == write.Host {
			waiting = append(waiting, w.ledger.Writing(r.request, write))
		}
	}
	return func(reply intercept.Reply) {
		for _, done := range slices.Backward(waiting) {
			done(reply)
		}
	}
}
