package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/examples/provider/api/v1"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

// +kubebuilder:rbac:groups=provider.quietwatch.dev,resources=revisions;configs,verbs=get;list;watch
// +kubebuilder:rbac:groups=provider.quietwatch.dev,resources=revisions/status,verbs=patch
// +kubebuilder:rbac:groups=provider.quietwatch.dev,resources=revisions/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

const reasonUnavailable = "DeploymentUnavailable"

func setUp(mgr ctrl.Manager, overrides *pacing.Overrides) error {
	content := predicates.GenerationChanged() // sees a Secret's data too, though Secrets keep no generation

	return builder.ControllerManagedBy(mgr).
		Named("revision").
		// Watching its own condition repairs an edit to it. It costs one extra reconcile after each real change.
		For(&v1.Revision{}, builder.When(content, predicates.ConditionChanged(v1.Healthy))).
		Owns(&appsv1.Deployment{}, builder.When(
			content,
			predicates.ConditionChanged(string(appsv1.DeploymentAvailable)),
			predicates.PathChanged("metadata.ownerReferences"))).
		WatchesReferenced(&v1.Config{}, handlers.ByPath("spec.configRef"), builder.When(content)).
		WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretRef"), builder.When(content)).
		WithOverrides(overrides).
		Complete(&reconciler{client: mgr.GetClient()})
}

type reconciler struct {
	client client.Client
}

// Reconcile waits while the Deployment is unavailable. It never asks for a requeue after a success.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	revision := &v1.Revision{}
	if err := r.client.Get(ctx, req.NamespacedName, revision); err != nil || !revision.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	health, err := r.deploy(ctx, revision)
	if err != nil {
		return ctrl.Result{}, err
	}

	health.Type, health.ObservedGeneration = v1.Healthy, revision.Generation
	patch := client.MergeFrom(revision.DeepCopy())
	if meta.SetStatusCondition(&revision.Status.Conditions, health) {
		if err := r.client.Status().Patch(ctx, revision, patch); err != nil {
			return ctrl.Result{}, fmt.Errorf("writing the status: %w", err)
		}
	}
	if health.Reason == reasonUnavailable {
		return ctrl.Result{}, pacing.Waiting("deployment %s is not available", revision.Name)
	}
	return ctrl.Result{}, nil
}

// deploy brings the Deployment up to date and reports its health. While the Config or the Secret is missing, a
// Deployment that already runs is left alone.
func (r *reconciler) deploy(ctx context.Context, revision *v1.Revision) (metav1.Condition, error) {
	config := &v1.Config{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: revision.Spec.ConfigRef.Name}, config); err != nil {
		return unreadable("Config", err)
	}
	secret := &corev1.Secret{}
	secretKey := client.ObjectKey{Namespace: revision.Namespace, Name: revision.Spec.SecretRef.Name}
	if err := r.client.Get(ctx, secretKey, secret); err != nil {
		return unreadable("Secret", err)
	}

	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: revision.Namespace, Name: revision.Name}}
	if _, err := ctrl.CreateOrUpdate(ctx, r.client, deployment, func() error {
		configure(deployment, revision, config, secret)
		return ctrl.SetControllerReference(revision, deployment, r.client.Scheme())
	}); err != nil {
		return metav1.Condition{}, fmt.Errorf("writing the Deployment: %w", err)
	}

	if !available(deployment) {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonUnavailable}, nil
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: "DeploymentAvailable"}, nil
}

// unreadable reports a missing object as a condition, not as an error, because creating it wakes the controller.
func unreadable(kind string, err error) (metav1.Condition, error) {
	if apierrors.IsNotFound(err) {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: kind + "NotFound", Message: err.Error()}, nil
	}
	return metav1.Condition{}, fmt.Errorf("reading the %s: %w", kind, err)
}
