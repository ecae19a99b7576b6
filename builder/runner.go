package builder

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/instrument"
	"github.com/quietwatch/quietwatch/internal/pace"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// runner stands between a controller and its user's reconciler.
type runner struct {
	reconciler   reconcile.Reconciler
	log          logr.Logger
	instrumented bool
	pacer        *pace.Pacer
	tracker      *tracking.Tracker // nil without WatchesReads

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
	out := r.pacer.Run(ctx, request, reconcile.Func(r.observe))
	return out.Result, out.Err
}

func (r *runner) observe(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !r.instrumented {
		return r.reconciler.Reconcile(ctx, request)
	}
	for _, w := range r.started() {
		w.ledger.RunBegins(request)
	}
	this, complete := &run{runner: r, request: request}, false
	if r.tracker != nil {
		reads := r.tracker.Begin(request)
		defer func() { reads.End(complete) }()
		this.reads = reads
	}
	result, err := r.reconciler.Reconcile(instrument.WithObserver(ctx, this), request)
	complete = err == nil && !result.Requeue //nolint:staticcheck // Deprecated, and still honoured upstream.
	return result, err
}

// run is one reconcile.
type run struct {
	runner  *runner
	request reconcile.Request
	reads   instrument.ReadObserver
}

func (r *run) Reads() instrument.ReadObserver { return r.reads }

func (r *run) Writing(write *instrument.Write) func(instrument.Reply) {
	var waiting []func(instrument.Reply)
	for _, w := range r.runner.started() {
		if w.kind.GroupKind() == write.Kind && w.cluster.GetConfig().Host == write.Host {
			waiting = append(waiting, w.ledger.Writing(r.request, write))
		}
	}
	return func(reply instrument.Reply) {
		for _, done := range waiting {
			done(reply)
		}
	}
}
