package main

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	upstream "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/predicates"
)

// operator names one of two ways to build the same pair of controllers. One reconciles Widgets. The other, the
// bystander, reconciles a single Secret, so that it shares an informer with the first.
type operator string

const (
	quiet operator = "quietwatch"
	twin  operator = "upstream"
)

const secretsField = "spec.secretNames"

func (o operator) build(ctx context.Context, cfg *rest.Config, widgets, bystander *probe) (ctrl.Manager, error) {
	opts := ctrl.Options{Scheme: testapi.Scheme()}
	opts.Metrics.BindAddress = "0"
	setUp := setUpTwin
	if o == quiet {
		opts, setUp = builder.Instrument(opts), setUpQuiet
	}
	mgr, err := ctrl.NewManager(cfg, opts)
	if err != nil {
		return nil, err
	}
	c := mgr.GetClient()
	return mgr, setUp(ctx, mgr, reconcileWidget(c, widgets), reconcileBystander(c, bystander))
}

func setUpQuiet(_ context.Context, mgr ctrl.Manager, widgets, bystander reconcile.Func) error {
	return errors.Join(
		builder.ControllerManagedBy(mgr).
			For(&testapi.Widget{}).
			WatchesReferenced(&corev1.Secret{}, handlers.ByPath(secretsField)).
			Complete(widgets),
		builder.ControllerManagedBy(mgr).
			For(&corev1.Secret{}, builder.Where(predicates.Named(bystanderSecret))).
			Complete(bystander))
}

// setUpTwin is what a careful author writes by hand: an index, a lookup that copies nothing deeply.
func setUpTwin(ctx context.Context, mgr ctrl.Manager, widgets, bystander reconcile.Func) error {
	secretNames := func(obj client.Object) []string { return obj.(*testapi.Widget).Spec.SecretNames }
	referrers := func(ctx context.Context, secret client.Object) []reconcile.Request {
		var list testapi.WidgetList
		if err := mgr.GetClient().List(ctx, &list, client.InNamespace(secret.GetNamespace()),
			client.MatchingFields{secretsField: secret.GetName()}, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Listing referrers")
		}
		requests := make([]reconcile.Request, len(list.Items))
		for i := range list.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
		}
		return requests
	}
	isBystander := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == bystanderSecret })
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &testapi.Widget{}, secretsField, secretNames),
		ctrl.NewControllerManagedBy(mgr).
			For(&testapi.Widget{}).
			Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(referrers)).
			Complete(widgets),
		ctrl.NewControllerManagedBy(mgr).
			For(&corev1.Secret{}, upstream.WithPredicates(isBystander)).
			Complete(bystander))
}

// reconcileWidget reads a Widget and its Secrets, and copies spec.value to status. So only an edited Widget costs
// a write, and the other times are the operator's and not etcd's.
func reconcileWidget(c client.Client, p *probe) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (done reconcile.Result, _ error) {
		began := time.Now()
		var widget testapi.Widget
		number, err := widgetNumber(request.Name)
		if err := errors.Join(err, c.Get(ctx, request.NamespacedName, &widget)); err != nil {
			return done, err
		}
		marks := []string{widget.Spec.Value}
		for _, name := range widget.Spec.SecretNames {
			var secret corev1.Secret
			if err := c.Get(ctx, client.ObjectKey{Namespace: widget.Namespace, Name: name}, &secret); err != nil {
				return done, err
			}
			marks = append(marks, string(secret.Data[markKey]))
		}
		if widget.Status.Value != widget.Spec.Value {
			widget.Status.Value = widget.Spec.Value
			if err := c.Status().Update(ctx, &widget); err != nil {
				return done, err
			}
		}
		p.ran(number, began, marks...)
		return done, nil
	}
}

func reconcileBystander(c client.Client, p *probe) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (done reconcile.Result, _ error) {
		began := time.Now()
		var secret corev1.Secret
		if err := c.Get(ctx, request.NamespacedName, &secret); err != nil {
			return done, err
		}
		p.ran(0, began, string(secret.Data[markKey]))
		return done, nil
	}
}
