// Package site is a typical reconciler. It does not use quietwatch.
package site

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
)

// +kubebuilder:rbac:groups=moved.quietwatch.dev,resources=sites,verbs=get;list;watch
// +kubebuilder:rbac:groups=moved.quietwatch.dev,resources=sites/status;sites/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps;services;serviceaccounts,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=get;list;watch;create;update

// Label is on a Site's Pods, and holds its name.
const Label = "moved.quietwatch.dev/site"

// Reconciler reconciles Sites.
type Reconciler struct {
	client.Client
	// Period is how often each Site is reconciled even if nothing happens.
	Period time.Duration
}

// Reconcile takes a Site one phase further, and relies on the event of its status write to be called again.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &v1.Site{}
	if err := r.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var err error
	switch site.Status.Phase {
	case "":
		site.Status.Phase = v1.Pending
	case v1.Pending:
		site.Status.Phase = v1.Provisioning
	default:
		err = r.serve(ctx, site)
	}
	if err == nil {
		err = r.Status().Update(ctx, site) // It is sent on every reconcile, changed or not.
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: r.Period}, nil
}

func (r *Reconciler) serve(ctx context.Context, site *v1.Site) error {
	for _, child := range childrenOf(site) {
		child.object.SetNamespace(site.Namespace)
		child.object.SetName(site.Name)
		if _, err := ctrl.CreateOrUpdate(ctx, r.Client, child.object, func() error {
			child.mutate()
			return ctrl.SetControllerReference(site, child.object, r.Scheme())
		}); err != nil {
			return fmt.Errorf("writing the %T: %w", child.object, err)
		}
	}
	var pods corev1.PodList
	if err := r.List(ctx, &pods, client.InNamespace(site.Namespace), client.MatchingLabels{Label: site.Name}); err != nil {
		return err
	}
	site.Status.ObservedGeneration, site.Status.ReadyPods = site.Generation, CountReady(pods.Items)
	if site.Status.ReadyPods > 0 {
		site.Status.Phase = v1.Serving
	}
	return nil
}

// CountReady returns how many of the Pods are ready.
func CountReady(pods []corev1.Pod) (ready int32) {
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				ready++
			}
		}
	}
	return ready
}

// OfPod returns the Site that a Pod belongs to.
func OfPod(_ context.Context, pod client.Object) []ctrl.Request {
	name, labelled := pod.GetLabels()[Label]
	if !labelled {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
}
