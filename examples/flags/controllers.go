package main

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/predicates"
)

const (
	clusterName = "cluster"
	namespace   = "flags-system"
)

// +kubebuilder:rbac:groups=flags.quietwatch.dev,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=flags.quietwatch.dev,resources=clusters/finalizers,verbs=update
// +kubebuilder:rbac:groups="",namespace=flags-system,resources=configmaps;secrets,verbs=get;list;watch;create;update

// setUp adds the controllers. Everything that they write has the same owner, so each Owns is limited to one object.
// Otherwise one controller's write would wake the others.
func setUp(mgr ctrl.Manager) error {
	c := mgr.GetClient()
	singleton := named(clusterName)

	return errors.Join(
		builder.ControllerManagedBy(mgr).
			Named("dns").
			For(&v1.Cluster{}, singleton, builder.When(predicates.FeatureFlagChanged(flagsOf, dnsPrefix+"*"))).
			Owns(&corev1.ConfigMap{}, named("dns")).
			Complete(&publisher{client: c, configMap: "dns", view: dnsFlags}),

		builder.ControllerManagedBy(mgr).
			Named("banner").
			For(&v1.Cluster{}, singleton, builder.When(predicates.PathChanged("spec.banner"))).
			Owns(&corev1.ConfigMap{}, named("banner")).
			Complete(&publisher{client: c, configMap: "banner", view: banner}),

		// Someone else writes this status. Its conditions wake the controller, and its heartbeat does not.
		builder.ControllerManagedBy(mgr).
			Named("health").
			For(&v1.Cluster{}, singleton, builder.When(predicates.ConditionChanged())).
			Owns(&corev1.ConfigMap{}, named("health")).
			Complete(&publisher{client: c, configMap: "health", view: conditions}),

		// Nothing in the Cluster names the Secret, so its events go to a fixed key.
		builder.ControllerManagedBy(mgr).
			Named("pull-secret").
			For(&v1.Cluster{}, singleton, builder.When(predicates.LifecycleOnly())).
			Watches(&corev1.Secret{}, handlers.EnqueueKey(client.ObjectKey{Name: clusterName}), named(pullSecret)).
			Owns(&corev1.Secret{}, named(nodePullSecret)).
			Complete(&secretCopier{client: c}),
	)
}

func named(name string) builder.Option { return builder.Where(predicates.Named(name)) }

func flagsOf(cluster *v1.Cluster) map[string]string { return cluster.Spec.Flags }
