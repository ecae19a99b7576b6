// Chaos kills the buckets operator and cuts its connection to the API server while it creates buckets, and deletes
// and replaces objects. It then counts duplicates, leaks and stuck objects. It starts its own kube-apiserver, etcd and
// clouds, and uses no others.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
)

type plan struct {
	objects, kills int
	seed           uint64
	// outage is how long the last disconnection lasts. No restart follows, so the operator must recover by itself.
	outage time.Duration
}

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	var p plan
	flag.IntVar(&p.objects, "objects", 1000, "objects in each mode")
	flag.IntVar(&p.kills, "kills", 50, "kills in each mode")
	flag.Uint64Var(&p.seed, "seed", 1, "chooses the kills, cuts, changes and lost replies")
	flag.DurationVar(&p.outage, "outage", 11*time.Second, "the last cut's length; an outcome is retried for 10s")
	flag.Parse()

	began := time.Now()
	tallies, err := run(ctrl.SetupSignalHandler(), "examples/buckets", p)
	if tallies != nil {
		fmt.Printf("\n%s\nSeed %d, %s.\n", table(tallies), p.seed, time.Since(began).Round(time.Second))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

// run tries every mode at once, each in its own namespace. It returns an error if any breaks its promise.
func run(ctx context.Context, example string, p plan) (tallies []tally, err error) {
	if p.kills < 1 || p.objects <= p.kills {
		return nil, errors.New("-kills must be at least 1, and -objects must be more than that")
	}
	dir, err := os.MkdirTemp("", "quietwatch-chaos-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if logs, _ := filepath.Glob(filepath.Join(dir, "*.log")); err != nil && ctx.Err() == nil && logs != nil {
			err = fmt.Errorf("%w\nThe logs are in %s", err, dir)
		} else {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	fmt.Fprintln(os.Stderr, "Building the operator and the cloud, and starting kube-apiserver and etcd")
	if err := build(ctx, example, dir); err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	crds := []string{filepath.Join(example, "config", "crd")}
	env, err := envtest.Start(ctx, envtest.Options{Scheme: scheme, CRDPaths: crds})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, env.Stop()) }()

	tallies = make([]tally, len(modes))
	group, running := errgroup.WithContext(ctx)
	for i, m := range modes {
		group.Go(func() (err error) {
			t := &modeRun{plan: p, mode: m, env: env, dir: dir}
			if m.broken { // It needs only to fail.
				t.objects, t.kills = min(p.objects, 100), min(p.kills, 5)
			}
			if tallies[i], err = t.run(running); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
			return nil
		})
	}
	err = group.Wait()
	fmt.Fprintln(os.Stderr)
	if err != nil {
		return nil, err
	}
	for _, t := range tallies {
		err = errors.Join(err, t.verdict())
	}
	return tallies, err
}
