package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
)

const contentKey = "content"

// publisher keeps one view of the Cluster in a ConfigMap, for Pods to mount.
type publisher struct {
	client    client.Client
	configMap string
	view      view
}

func (r *publisher) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &v1.Cluster{}
	if err := r.client.Get(ctx, req.NamespacedName, cluster); err != nil || !cluster.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.configMap}}
	_, err := ctrl.CreateOrUpdate(ctx, r.client, configMap, func() error {
		configMap.Data = map[string]string{contentKey: r.view(cluster)}
		return ctrl.SetControllerReference(cluster, configMap, r.client.Scheme())
	})
	return ctrl.Result{}, err
}
