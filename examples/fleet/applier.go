package main

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/quietwatch/quietwatch/examples/fleet/api/v1"
)

// applier copies one flag from spec to status.
type applier struct {
	client client.Client
	flag   string
}

func (r *applier) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	fleet := &v1.Fleet{}
	if err := r.client.Get(ctx, req.NamespacedName, fleet); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	want := fleet.Spec.Flags[r.flag]
	if fleet.Status.Applied[r.flag] == want {
		return ctrl.Result{}, nil
	}

	// A merge patch of one key cannot conflict with the other writers of this status.
	patch := client.MergeFrom(fleet.DeepCopy())
	if fleet.Status.Applied == nil {
		fleet.Status.Applied = map[string]string{}
	}
	fleet.Status.Applied[r.flag] = want
	return ctrl.Result{}, r.client.Status().Patch(ctx, fleet, patch)
}
