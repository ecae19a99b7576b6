package status

import (
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/predicates"

	"example.com/current/status/api"
)

func quiet() *builder.Builder { return builder.ControllerManagedBy(mgr).For(&api.Database{}) }

func paused(d *appsv1.Deployment) bool { return d.Spec.Paused }
func ready(d *appsv1.Deployment) int32 { return d.Status.ReadyReplicas }

func rulesThatDrop() {
	d, anything := &appsv1.Deployment{}, predicates.AnythingChanged()
	_ = quiet().Owns(d, builder.When(predicates.GenerationChanged(), predicates.LabelChanged())).Complete(&waits{}) // want `its rule \(status/library.go:20\).* Add predicates.PathChanged\("status.readyReplicas"\) to its When`
	_ = quiet().Owns(d, builder.When(predicates.DesiredStateChanged().Ignoring("spec"))).Complete(&waits{})         // want "ReadyReplicas"
	_ = quiet().Owns(d, builder.When(predicates.LifecycleOnly())).Complete(&waits{})                                // want "ReadyReplicas"
	_ = quiet().Owns(d, builder.When(predicates.PathChanged("spec.replicas"))).Complete(&waits{})                   // want "ReadyReplicas"
	_ = quiet().Owns(d, builder.When(predicates.FieldChanged(paused))).Complete(&waits{})                           // want "ReadyReplicas"
	_ = quiet().Owns(d, builder.When(anything.Ignoring("status"))).Complete(&waits{})                               // want "ReadyReplicas"
	_ = quiet().Owns(d, builder.When(anything.Ignoring("status.readyReplicas"))).Complete(&waits{})                 // want "ReadyReplicas"
	_ = quiet().Owns(&api.App{}, builder.When(predicates.GenerationChanged())).Complete(reconcile.Func(readsApp))   // want `"status.phase"`
}

func rulesThatMayPass(path string) {
	d, generation := &appsv1.Deployment{}, builder.When(predicates.GenerationChanged())
	_ = quiet().Owns(d).Complete(&waits{})
	_ = quiet().Owns(d, generation, builder.When(predicates.StatusChanged())).Complete(&waits{})
	_ = quiet().Owns(d, builder.When(predicates.PathChanged("spec", "status.readyReplicas"))).Complete(&waits{})
	_ = quiet().Owns(d, builder.When(predicates.PathChanged(path))).Complete(&waits{})
	_ = quiet().Owns(d, builder.When(predicates.FieldChanged(ready))).Complete(&waits{})
	_ = quiet().Owns(d, builder.When(predicates.AnythingChanged().Ignoring("status.replicas"))).Complete(&waits{})
	_ = quiet().Owns(d, generation, builder.OnlyMetadata).Complete(&waits{})
	_ = quiet().Owns(d, generation).WatchesReads().Complete(&waits{})
	_ = quiet().Owns(d, generation).ObserveOnly().Complete(&waits{})
}
