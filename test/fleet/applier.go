package main

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/reads"
	v1 "github.com/quietwatch/quietwatch/test/fleet/api/v1"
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
	return ctrl.Result{}, r.apply(ctx, fleet, fleet.Spec.Flags[r.flag])
}

func (r *applier) apply(ctx context.Context, fleet *v1.Fleet, want string) error {
	if fleet.Status.Applied[r.flag] == want {
		return nil
	}

	// A merge patch of one key cannot conflict with the other writers of this status.
	patch := client.MergeFrom(fleet.DeepCopy())
	if fleet.Status.Applied == nil {
		fleet.Status.Applied = map[string]string{}
	}
	fleet.Status.Applied[r.flag] = want
	return r.client.Status().Patch(ctx, fleet, patch)
}

// selectingApplier reads its flag with reads.Select, so that under WatchesReads it depends on that value alone.
type selectingApplier struct{ applier }

func (r *selectingApplier) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	fleet := &v1.Fleet{}
	if err := r.client.Get(ctx, req.NamespacedName, fleet); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	want, err := reads.Select(ctx, r.client, req.NamespacedName, &v1.Fleet{}, func(f *v1.Fleet) string {
		return f.Spec.Flags[r.flag]
	})
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{}, r.apply(ctx, fleet, want)
}
