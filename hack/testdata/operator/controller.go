package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/predicates"
)

func setUp(mgr ctrl.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("logins").
		For(&corev1.ServiceAccount{}).
		Owns(&corev1.ConfigMap{}).
		WatchesReferenced(&corev1.Secret{}, handlers.ByPath("imagePullSecrets"),
			builder.When(predicates.PathChanged("data[user]"))).
		Complete(logins{mgr.GetClient()})
}

// logins lists, in a ConfigMap, the user in each of a ServiceAccount's pull Secrets.
type logins struct{ client.Client }

func (r logins) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var account corev1.ServiceAccount
	if err := r.Get(ctx, req.NamespacedName, &account); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	users := map[string]string{}
	for _, ref := range account.ImagePullSecrets {
		var secret corev1.Secret
		err := r.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: ref.Name}, &secret)
		if client.IgnoreNotFound(err) != nil {
			return ctrl.Result{}, err
		}
		users[ref.Name] = string(secret.Data["user"])
	}
	list := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, list, func() error {
		list.Data = users
		return ctrl.SetControllerReference(&account, list, r.Scheme())
	})
	return ctrl.Result{}, err
}
