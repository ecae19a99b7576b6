package builder

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/instrument"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// runner stands between a controller and its user's reconciler.
type runner struct {
	name       string
	cluster    cluster.Cluster
	reconciler reconcile.Reconciler
	log        logr.Logger
	journal    *journal.Journal
	pacer      *pace.Pacer
	tracker    *tracking.Tracker // nil without WatchesReads

	instrumented, observeOnly bool

	mu      sync.RWMutex
	watches []*watch // those with a ledger; only appended to
}

func (r *runner) add(w *watch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watches = append(r.watches, w)
}

func (r *runner) started() []*watch {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.watches
}

func (r *runner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	this := &run{runner: r, request: request}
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
	runner  *runner
	request reconcile.Request
	reads   instrument.ReadObserver
	trial   *trial // nil unless the rules would have dropped it
}

// Reconcile calls the user's reconciler, and observes its reads and writes.
func (r *run) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !r.runner.instrumented {
		return r.runner.reconciler.Reconcile(ctx, request)
	}
	for _, w := range r.runner.started() {
		w.ledger.RunBegins(request)
	}
	complete := false
	if tracker := r.runner.tracker; tracker != nil {
		reads := tracker.Begin(request)
		defer func() { reads.End(complete) }()
		r.reads = reads
	}
	result, err := r.runner.reconciler.Reconcile(instrument.WithObserver(ctx, r), request)
	complete = err == nil && !result.Requeue //nolint:staticcheck // Deprecated, and still honoured upstream.
	return result, err
}

func (r *run) Reads() instrument.ReadObserver { return r.reads }

func (r *run) Writing(write *instrument.Write) func(instrument.Reply) {
	var waiting []func(instrument.Reply)
	if r.trial != nil {
		waiting = append(waiting, r.tryWrite(write))
	}
	for _, w := range r.runner.started() {
		// The echo of a deletion always passes.
		if write.Verb != instrument.Delete && w.kind.GroupKind() == write.Kind.GroupKind() &&
			w.cluster.GetConfig().Host == write.Host {
			waiting = append(waiting, w.ledger.Writing(r.request, write))
		}
	}
	return func(reply instrument.Reply) {
		for _, done := range slices.Backward(waiting) {
			done(reply)
		}
	}
}
