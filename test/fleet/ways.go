package main

import (
	ctrl "sigs.k8s.io/controller-runtime"
	upstream "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/predicates"
	v1 "github.com/quietwatch/quietwatch/test/fleet/api/v1"
)

// A way is one setup of the controllers, and one row of the table.
type way struct {
	name       string
	instrument bool                                      // whether the manager gets builder.Instrument
	setUp      func(mgr ctrl.Manager, flag string) error // adds the controller that applies one flag
}

var ways = []way{
	{
		name: "upstream builder",
		setUp: func(mgr ctrl.Manager, flag string) error {
			return upstream.ControllerManagedBy(mgr).
				Named(flag).
				For(&v1.Fleet{}).
				Complete(&applier{client: mgr.GetClient(), flag: flag})
		},
	},
	{
		name: "upstream + GenerationChangedPredicate",
		setUp: func(mgr ctrl.Manager, flag string) error {
			return upstream.ControllerManagedBy(mgr).
				Named(flag).
				For(&v1.Fleet{}, upstream.WithPredicates(predicate.GenerationChangedPredicate{})).
				Complete(&applier{client: mgr.GetClient(), flag: flag})
		},
	},
	{
		name:       "quietwatch",
		instrument: true,
		setUp: func(mgr ctrl.Manager, flag string) error {
			return builder.ControllerManagedBy(mgr).
				Named(flag).
				For(&v1.Fleet{}, builder.When(predicates.FeatureFlagChanged(flagsOf, flag))).
				Complete(&applier{client: mgr.GetClient(), flag: flag})
		},
	},
	{
		name:       "quietwatch, tracked reads",
		instrument: true,
		setUp: func(mgr ctrl.Manager, flag string) error {
			// No rule names the flag: the controller wakes for whatever its reconciler selects.
			return builder.ControllerManagedBy(mgr).
				Named(flag).
				For(&v1.Fleet{}, builder.When(predicates.LifecycleOnly())).
				WatchesReads().
				Complete(&selectingApplier{applier{client: mgr.GetClient(), flag: flag}})
		},
	},
}

func flagsOf(fleet *v1.Fleet) map[string]string { return fleet.Spec.Flags }
