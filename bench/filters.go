package bench

import (
	crossplane "github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	flux "github.com/fluxcd/pkg/runtime/predicates"
	operatorlib "github.com/operator-framework/operator-lib/predicate"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/predicates"
)

// Filter is one way to set up the reference reconciler's four watches.
type Filter struct {
	Name string

	widget, deployment, secret, node predicate.Predicate
	untypedDeployment                bool
}

// Filters returns the peers' set-ups, then quietwatch's. README.md says where each comes from.
func Filters() []Filter {
	all, generation := predicate.Funcs{}, predicate.GenerationChangedPredicate{}
	version := predicate.ResourceVersionChangedPredicate{}
	orNoGeneration := predicate.Or[client.Object](generation, operatorlib.NoGenerationPredicate{})
	anything := predicates.AnythingChanged()
	return []Filter{
		{Name: "upstream", widget: all, deployment: all, secret: all, node: all},
		{Name: "upstream-generation", widget: generation, deployment: all, secret: all, node: all},
		{
			Name: "flux", widget: predicate.Or[client.Object](generation, flux.ReconcileRequestedPredicate{}),
			deployment: version, secret: version, node: version,
		},
		{Name: "crossplane", widget: crossplane.DesiredStateChanged(), deployment: all, secret: all, node: all},
		{
			Name: "operator-lib", widget: orNoGeneration,
			deployment: orNoGeneration, secret: orNoGeneration, node: orNoGeneration,
		},
		{
			Name: "operator-lib-dependent", widget: orNoGeneration,
			deployment: operatorlib.DependentPredicate{}, untypedDeployment: true,
			secret: orNoGeneration, node: orNoGeneration,
		},
		{
			Name: "quietwatch-general", widget: predicates.DesiredStateChanged(),
			deployment: anything, secret: anything, node: anything,
		},
		{
			Name: "quietwatch-named",
			widget: predicates.AnyOf(
				predicates.PathChanged("spec.value", "spec.size"),
				predicates.FeatureFlagChanged(func(w *testapi.Widget) map[string]string { return w.Spec.Flags }, CacheFlag),
			),
			deployment: predicates.PathChanged(
				"metadata.ownerReferences", "metadata.generation", "spec.replicas", "spec.template",
				"status.observedGeneration", "status.replicas", "status.updatedReplicas", "status.availableReplicas",
			),
			secret: predicates.PathChanged("data.password"),
			node:   predicates.ConditionChanged("Ready"),
		},
	}
}

// Wakes reports whether the filter passes the event.
func (f *Filter) Wakes(e *Event) bool {
	switch e.Kind {
	case "Widget":
		return e.passes(f.widget, false)
	case "Deployment":
		return e.passes(f.deployment, f.untypedDeployment)
	case "Secret":
		return e.passes(f.secret, false)
	default:
		return e.passes(f.node, false)
	}
}

// Mistakes returns the events that the filter passes in vain, and those that it drops and should not.
func (f *Filter) Mistakes(events []Event) (needless, missed []Event) {
	for _, e := range events {
		switch wakes := f.Wakes(&e); {
		case wakes && !e.Needed:
			needless = append(needless, e)
		case !wakes && e.Needed:
			missed = append(missed, e)
		}
	}
	return needless, missed
}
