package main

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/test/fleet/api/v1"
)

// workload is what happens to the Fleet: its flags flip in turn, and heartbeats follow each flip.
type workload struct {
	controllers, flips, heartbeatsPerFlip int
}

// tally is what one setup did with a workload, not counting startup.
type tally struct {
	way        string
	reconciles int
	writes     int // sent by the controllers
	unapplied  int // flips that status did not show once the operator had settled
}

func (w workload) String() string {
	return fmt.Sprintf("%d controllers share one object. %d flags flip, one at a time, among %d status heartbeats.",
		w.controllers, w.flips, w.flips*w.heartbeatsPerFlip)
}

func flagName(controller int) string { return fmt.Sprintf("flag-%02d", controller) }

// run plays the workload against a new Fleet and a new operator, and calls flipped after each flip's heartbeats.
func (w workload) run(ctx context.Context, env *envtest.Environment, way way, flipped func()) (_ tally, err error) {
	fleet, err := w.createFleet(ctx, env)
	if err != nil {
		return tally{}, fmt.Errorf("creating the Fleet: %w", err)
	}
	op, err := w.startOperator(ctx, env, way, fleet.Namespace)
	if err != nil {
		return tally{}, fmt.Errorf("starting the operator: %w", err)
	}
	defer func() { err = errors.Join(err, op.Stop()) }()

	counted := tally{way: way.name}
	// step makes one write, counts what it caused, and reads the Fleet as the controllers left it.
	step := func(write func() error) error {
		activity, err := op.During(ctx, write)
		if err != nil {
			return err
		}
		counted.reconciles += len(activity.Reconciles)
		for _, reconcile := range activity.Reconciles {
			counted.writes += reconcile.Writes
		}
		return env.Client.Get(ctx, client.ObjectKeyFromObject(fleet), fleet)
	}
	if err := env.Client.Get(ctx, client.ObjectKeyFromObject(fleet), fleet); err != nil {
		return tally{}, err
	}

	opposite := map[string]string{"on": "off", "off": "on"}
	for flip := range w.flips {
		flag := flagName(flip % w.controllers)
		fleet.Spec.Flags[flag] = opposite[fleet.Spec.Flags[flag]]
		if err := step(func() error { return env.Client.Update(ctx, fleet) }); err != nil {
			return tally{}, fmt.Errorf("flipping %s: %w", flag, err)
		}
		// Checked now, because a heartbeat or the flip back could hide a miss.
		if fleet.Status.Applied[flag] != fleet.Spec.Flags[flag] {
			counted.unapplied++
		}

		for range w.heartbeatsPerFlip {
			fleet.Status.Heartbeat++
			if err := step(func() error { return env.Client.Status().Update(ctx, fleet) }); err != nil {
				return tally{}, fmt.Errorf("writing a heartbeat: %w", err)
			}
		}
		flipped()
	}
	return counted, nil
}

func (w workload) createFleet(ctx context.Context, env *envtest.Environment) (*v1.Fleet, error) {
	namespace, err := env.NewNamespace(ctx)
	if err != nil {
		return nil, err
	}
	fleet := &v1.Fleet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "fleet"},
		Spec:       v1.FleetSpec{Flags: map[string]string{}},
	}
	for controller := range w.controllers {
		fleet.Spec.Flags[flagName(controller)] = "off"
	}
	return fleet, env.Client.Create(ctx, fleet)
}

// startOperator confines the operator to one namespace, so that it does not see the Fleets of earlier ways.
func (w workload) startOperator(
	ctx context.Context, env *envtest.Environment, way way, namespace string,
) (*envtest.Operator, error) {
	opts := ctrl.Options{
		Scheme: env.Client.Scheme(),
		Cache:  cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
	}
	if way.instrument {
		opts = builder.Instrument(opts)
	}
	op, err := envtest.NewOperator(env.Config, opts)
	if err != nil {
		return nil, err
	}
	for controller := range w.controllers {
		if err := way.setUp(op.Manager, flagName(controller)); err != nil {
			return nil, err
		}
	}
	return op, op.Start(ctx)
}
