package main

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	v1 "github.com/quietwatch/quietwatch/examples/provider/api/v1"
)

// +kubebuilder:webhook:path=/mutate-provider-quietwatch-dev-v1-config,mutating=true,failurePolicy=fail,sideEffects=None,groups=provider.quietwatch.dev,resources=configs,verbs=create;update,versions=v1,name=configs.provider.quietwatch.dev,admissionReviewVersions=v1

// teamLabel says who is responsible for a Config.
const teamLabel = "provider.quietwatch.dev/team"

func setUpWebhook(mgr ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(mgr, &v1.Config{}).WithDefaulter(defaulter{}).Complete()
}

type defaulter struct{}

// Default assigns a Config without a team to the platform team.
func (defaulter) Default(_ context.Context, config *v1.Config) error {
	if config.Labels[teamLabel] == "" {
		metav1.SetMetaDataLabel(&config.ObjectMeta, teamLabel, "platform")
	}
	return nil
}
