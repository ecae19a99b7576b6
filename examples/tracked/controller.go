package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/examples/tracked/api/v1"
	"github.com/quietwatch/quietwatch/predicates"
)

// +kubebuilder:rbac:groups=tracked.quietwatch.dev,resources=inventories,verbs=get;list;watch
// +kubebuilder:rbac:groups=tracked.quietwatch.dev,resources=inventories/status,verbs=patch
// +kubebuilder:rbac:groups=tracked.quietwatch.dev,resources=inventories/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

// setUp needs no Owns for the output either: CreateOrUpdate reads it, and so an edit to it wakes its Inventory.
func setUp(mgr ctrl.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("inventory").
		For(&v1.Inventory{}, builder.When(predicates.DesiredStateChanged())). // It never acts on its own status.
		WatchesReads().
		Complete(&reconciler{client: mgr.GetClient()})
}

const renderedLabel = "tracked.quietwatch.dev/rendered"

var errNameTaken = errors.New("something else made a ConfigMap of this name: delete it, or use another name")

type reconciler struct {
	client client.Client
}

// Reconcile reads everything again each time. If it remembered a value instead, that read would no longer be tracked.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	inventory := &v1.Inventory{}
	if err := r.client.Get(ctx, req.NamespacedName, inventory); err != nil || !inventory.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	ready, err := readiness(r.render(ctx, inventory))
	if err != nil {
		return ctrl.Result{}, err
	}

	ready.Type, ready.ObservedGeneration = v1.Ready, inventory.Generation
	patch := client.MergeFrom(inventory.DeepCopy())
	if !meta.SetStatusCondition(&inventory.Status.Conditions, ready) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.client.Status().Patch(ctx, inventory, patch)
}

func (r *reconciler) render(ctx context.Context, inventory *v1.Inventory) error {
	secretEntries, err := secrets.find(ctx, r.client, inventory.Namespace, inventory.Spec.Secrets)
	if err != nil {
		return fmt.Errorf("spec.secrets: %w", err)
	}
	configMapEntries, err := configMaps.find(ctx, r.client, inventory.Namespace, inventory.Spec.ConfigMaps)
	if err != nil {
		return fmt.Errorf("spec.configMaps: %w", err)
	}

	output := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: inventory.Namespace, Name: inventory.Name}}
	if _, err := ctrl.CreateOrUpdate(ctx, r.client, output, func() error {
		exists := output.ResourceVersion != ""
		if exists && !metav1.IsControlledBy(output, inventory) && !rendered(output) {
			return errNameTaken
		}
		metav1.SetMetaDataLabel(&output.ObjectMeta, renderedLabel, "true")
		output.Data = map[string]string{"secrets": table(secretEntries), "configMaps": table(configMapEntries)}
		output.BinaryData = nil
		return ctrl.SetControllerReference(inventory, output, r.client.Scheme())
	}); err != nil {
		return fmt.Errorf("writing the ConfigMap: %w", err)
	}
	return nil
}

// readiness reports a problem that a retry cannot fix as a condition, not as an error. The fix wakes the controller.
func readiness(err error) (metav1.Condition, error) {
	var reason string
	switch {
	case err == nil:
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: "Rendered"}, nil
	case errors.Is(err, errBadSelector):
		reason = "InvalidSelector"
	case errors.Is(err, errNameTaken):
		reason = "NameTaken"
	case apierrors.IsInvalid(err): // too large, or made immutable
		reason = "Rejected"
	default:
		return metav1.Condition{}, err
	}
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: err.Error()}, nil
}

func rendered(configMap *corev1.ConfigMap) bool {
	return metav1.HasLabel(configMap.ObjectMeta, renderedLabel)
}
