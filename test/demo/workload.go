package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/examples/moved/site"
)

// These are in the workload's time, as in the example's own set-up.
const (
	maxDelay = time.Minute
	period   = 5 * time.Minute
)

// workload is what happens to the Sites. Every duration of it, and of the operator, is divided by its speed.
type workload struct {
	sites, speed int
	steady       time.Duration
}

func (w workload) scaled(d time.Duration) time.Duration { return d / time.Duration(w.speed) }

// tally is what one way did.
type tally struct {
	reconciles, writes, conflicts atomic.Int64
	wrong                         int
}

// counting is the operator's transport.
type counting struct {
	*tally
	next http.RoundTripper
}

func (c counting) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(r)
	if r.Method != http.MethodGet {
		if c.writes.Add(1); err == nil && resp.StatusCode == http.StatusConflict {
			c.conflicts.Add(1)
		}
	}
	return resp, err
}

func start(ctx context.Context, mgr ctrl.Manager) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var running errgroup.Group
	running.Go(func() error { return mgr.Start(ctx) })
	return func() error {
		cancel()
		return running.Wait()
	}
}

// run uses a plain manager, since the test harness would release postponed requests at once.
func (w workload) run(ctx context.Context, env *envtest.Environment, way way, counted *tally) (err error) {
	namespace, err := env.NewNamespace(ctx)
	if err != nil {
		return err
	}
	opts := ctrl.Options{Scheme: env.Client.Scheme()}
	opts.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	opts.Metrics.BindAddress, opts.Controller.SkipNameValidation = "0", ptr.To(true)
	if way.instrument {
		opts = builder.Instrument(opts)
	}
	cfg := rest.CopyConfig(env.Config)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return counting{counted, next} })
	mgr, err := ctrl.NewManager(cfg, opts)
	if err != nil {
		return err
	}
	reconciler := &site.Reconciler{Client: mgr.GetClient(), Period: w.scaled(period)}
	if err := way.setUp(mgr, reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		counted.reconciles.Add(1)
		return reconciler.Reconcile(ctx, request)
	}), w.scaled(maxDelay)); err != nil {
		return err
	}

	stop := start(ctx, mgr)
	defer func() { err = errors.Join(err, stop()) }()

	group, playing := errgroup.WithContext(ctx)
	lives := make([]*life, w.sites)
	for i := range lives {
		lives[i] = &life{workload: w, Client: env.Client, number: i, began: time.Now()}
		lives[i].key = client.ObjectKey{Namespace: namespace, Name: fmt.Sprint("site-", i)}
		group.Go(func() error { return lives[i].play(playing) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, l := range lives {
		if right, err := l.endedRight(ctx); err != nil {
			return err
		} else if !right {
			counted.wrong++
		}
	}
	return nil
}
