package builder

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/instrument"
)

// runner stands between a controller and its user's reconciler.
type runner struct {
	reconciler   reconcile.Reconciler
	log          logr.Logger
	instrumented bool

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
	if r.instrumented {
		for _, w := range r.started() {
			w.ledger.RunBegins(request)
		}
		ctx = instrument.WithObserver(ctx, &run{runner: r, request: request})
	}
	return r.reconciler.Reconcile(ctx, request)
}

// run is one reconcile.
type run struct {
	runner  *runner
	request reconcile.Request
}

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
