package main

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	upstream "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
	"github.com/quietwatch/quietwatch/examples/moved/site"
)

// A way is one setup of the controller, and one row of the table. MaxDelay is a minute on the workload's clock.
type way struct {
	name       string
	instrument bool
	setUp      func(mgr ctrl.Manager, r reconcile.Reconciler, maxDelay time.Duration) error
}

var (
	children = []client.Object{
		&corev1.ServiceAccount{}, &corev1.ConfigMap{}, &appsv1.Deployment{}, &corev1.Service{},
		&autoscalingv2.HorizontalPodAutoscaler{},
	}
	generation = predicate.GenerationChangedPredicate{}
)

func before(mgr ctrl.Manager, opts ...upstream.ForOption) *upstream.Builder {
	b := upstream.ControllerManagedBy(mgr).For(&v1.Site{}, opts...)
	for _, child := range children {
		b.Owns(child) //nolint:quietwatch // One row of the demo shows what a generation filter misses here.
	}
	return b.Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(site.OfPod))
}

func after(mgr ctrl.Manager) *builder.Builder {
	b := builder.ControllerManagedBy(mgr).For(&v1.Site{})
	for _, child := range children {
		b.Owns(child)
	}
	return b.Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(site.OfPod))
}

var ways = []way{
	{"upstream builder", false, func(mgr ctrl.Manager, r reconcile.Reconciler, _ time.Duration) error {
		return before(mgr).Complete(r)
	}},
	{"upstream, generation filter on For", false, func(mgr ctrl.Manager, r reconcile.Reconciler, _ time.Duration) error {
		return before(mgr, upstream.WithPredicates(generation)).Complete(r)
	}},
	{"upstream, generation filter on all", false, func(mgr ctrl.Manager, r reconcile.Reconciler, _ time.Duration) error {
		return before(mgr).WithEventFilter(generation).Complete(r)
	}},
	{"quietwatch, only the builder changed", false, func(mgr ctrl.Manager, r reconcile.Reconciler, _ time.Duration) error {
		return after(mgr).Complete(r)
	}},
	{"quietwatch, Adaptive and SkipNoOpWrites", true,
		func(mgr ctrl.Manager, r reconcile.Reconciler, maxDelay time.Duration) error {
			return after(mgr).Adaptive(maxDelay).SkipNoOpWrites().Complete(r)
		}},
}
