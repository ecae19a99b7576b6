package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

// +kubebuilder:rbac:groups=buckets.quietwatch.dev,resources=buckets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=buckets.quietwatch.dev,resources=buckets/status,verbs=patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

type settings struct {
	cloudURL, mode string
	lag            time.Duration
}

func setUp(ctx context.Context, mgr ctrl.Manager, s settings) error {
	if s.lag <= 0 {
		return errors.New("-visibility-lag must be positive, such as 30s")
	}
	// The lag must be longer than the slowest Create plus the time until the bucket is visible.
	api := cloud.Client{URL: strings.TrimRight(s.cloudURL, "/"), Timeout: s.lag / 2}
	reconciler, err := newReconciler(mgr, api, s)
	if err != nil {
		return err
	}
	changes, err := followChanges(ctx, mgr, api)
	if err != nil {
		return err
	}
	return forBuckets(mgr).WatchesRawSource(changes).Complete(reconciler)
}

func forBuckets(mgr ctrl.Manager) *builder.Builder {
	return builder.ControllerManagedBy(mgr).
		Named("bucket").
		// Watching its own status repairs an edit to it. It costs one extra reconcile after each real change.
		For(&v1.Bucket{}, builder.When(
			predicates.GenerationChanged(),
			predicates.StatusChanged(),
			predicates.PathChanged("metadata.finalizers"))).
		WithPacing(pacing.Policy{MaxConcurrentReconciles: 8, DriftInterval: time.Hour})
}

// newReconciler shows all three modes. Your own operator needs only the one that its cloud supports.
func newReconciler(mgr ctrl.Manager, api cloud.Client, s settings) (reconcile.Reconciler, error) {
	lag := external.WithVisibilityLag(s.lag)
	switch strings.ToLower(strings.TrimSpace(s.mode)) {
	case "finder":
		return external.NewReconciler(mgr, &v1.Bucket{}, searchable{buckets{api: api}}, lag)
	case "deterministic":
		keyed := buckets{api: api, keyed: true}
		return external.NewReconciler(mgr, &v1.Bucket{}, keyed, lag, external.WithDeterministicExternalName())
	case "neither":
		return external.NewReconciler(mgr, &v1.Bucket{}, buckets{api: api}, lag)
	}
	return nil, fmt.Errorf("-mode %q must be finder, deterministic or neither", s.mode)
}
