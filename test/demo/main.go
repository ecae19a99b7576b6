// Demo counts what an ordinary operator costs before and after it is moved. It starts its own kube-apiserver and etcd,
// and touches no other cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
)

func main() {
	ctrl.SetLogger(logr.Discard()) // The conflicts are counted, and would otherwise fill the screen.
	load := workload{sites: 20, speed: 30}
	flag.DurationVar(&load.steady, "steady", 28*time.Minute, "how long the steady churn lasts, on the workload's clock")
	flag.Parse()
	fmt.Printf("%d Sites go through a rollout and %s of steady churn, played %d times faster.\n\n",
		load.sites, load.steady, load.speed)
	tallies, err := compare(ctrl.SetupSignalHandler(), "examples/moved", load, ways)
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	const row = "%-45s%10v  %10v  %9v  %11v\n"
	fmt.Printf(row, "", "reconciles", "API writes", "conflicts", "ended wrong")
	for i, t := range tallies {
		fmt.Printf(row, ways[i].name, t.reconciles.Load(), t.writes.Load(), t.conflicts.Load(), t.wrong)
	}
}

// compare runs the workload in all the ways at once, each in a namespace of its own, so that they share the load.
func compare(ctx context.Context, example string, load workload, ways []way) (tallies []*tally, err error) {
	scheme := runtime.NewScheme()
	err = errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	env, err := envtest.Start(ctx, envtest.Options{Scheme: scheme, CRDPaths: []string{example + "/config/crd"}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, env.Stop()) }()

	cluster, err := ctrl.NewManager(env.Config, ctrl.Options{Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		return nil, err
	}
	if err := envtest.Workloads(cluster); err != nil {
		return nil, err
	}
	stop := start(ctx, cluster)
	defer func() { err = errors.Join(err, stop()) }()

	group, ctx := errgroup.WithContext(ctx)
	for _, way := range ways {
		counted := &tally{}
		tallies = append(tallies, counted)
		group.Go(func() error {
			if err := load.run(ctx, env, way, counted); err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
			return nil
		})
	}
	return tallies, group.Wait()
}
