package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
)

const (
	pullSecret     = "pull-secret"
	nodePullSecret = "node-pull-secret"
)

// secretCopier keeps a copy of the administrator's pull secret for the nodes to read.
type secretCopier struct {
	client client.Client
}

func (r *secretCopier) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &v1.Cluster{}
	if err := r.client.Get(ctx, req.NamespacedName, cluster); err != nil || !cluster.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	// A missing source empties the copy, so deleting it revokes the credentials.
	source := &corev1.Secret{}
	err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: pullSecret}, source)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}

	copied := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: nodePullSecret}}
	_, err = ctrl.CreateOrUpdate(ctx, r.client, copied, func() error {
		copied.Data = source.Data
		return ctrl.SetControllerReference(cluster, copied, r.client.Scheme())
	})
	return ctrl.Result{}, err
}
