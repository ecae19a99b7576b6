// Stress measures a quietwatch operator beside an upstream-built twin, at two sizes, on a kube-apiserver that it
// starts itself. It fails on a wrong count or too large a heap. Times are printed, and never judged.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// plan is the size of a measurement.
type plan struct {
	Widgets int
	// Edits is the number of samples for each latency.
	Edits int
	Idle  time.Duration
}

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	var p plan
	flag.IntVar(&p.Widgets, "widgets", 10000, "Widgets at the full size; there is a Secret for every ten")
	flag.IntVar(&p.Edits, "edits", 100, "edits for each latency")
	flag.DurationVar(&p.Idle, "idle", 5*time.Second, "how long to watch each operator at rest")
	flag.Parse()

	do := p.print
	if os.Getenv(childVariable) != "" {
		do = serveMeasurement
	}
	if err := do(ctrl.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "stress:", err)
		os.Exit(1)
	}
}

func (p plan) print(ctx context.Context) error {
	began := time.Now()
	pairs, err := p.run(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\n%s\nThe run took %s.\n", table(pairs), time.Since(began).Round(time.Second))
	return verdict(pairs)
}

// run measures at a tenth of the size, adds the other objects, and measures again.
func (p plan) run(ctx context.Context) (pairs []pair, err error) {
	if p.Widgets%(10*widgetsPerSecret) != 0 || p.Edits < 1 || p.Edits > p.Widgets/10 {
		return nil, errors.New("-widgets must be a multiple of 100, and -edits from 1 to a tenth of that")
	}
	env, err := envtest.Start(ctx, envtest.Options{
		Scheme: testapi.Scheme(),
		CRDs:   testapi.CRDs(),
		Configure: func(e *upstream.Environment) {
			e.ControlPlane.GetAPIServer().Configure().Set("watch-cache", "true") // as in a real cluster
		},
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, env.Stop()) }()

	created := 0
	for _, p.Widgets = range []int{p.Widgets / 10, p.Widgets} {
		fmt.Fprintf(os.Stderr, "Creating %d Widgets\n", p.Widgets-created)
		began := time.Now()
		if err := populate(ctx, env.Client, created, p.Widgets); err != nil {
			return nil, fmt.Errorf("creating objects: %w", err)
		}
		created = p.Widgets
		fmt.Fprintf(os.Stderr, "That took %s. Measuring with %d\n", time.Since(began).Round(time.Second), created)
		var both pair
		if both.twin, err = measureApart(ctx, env.Config, twin, p); err != nil {
			return nil, err
		}
		if both.quiet, err = measureApart(ctx, env.Config, quiet, p); err != nil {
			return nil, err
		}
		pairs = append(pairs, both)
	}
	return pairs, nil
}
