package main

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quietwatch/quietwatch/builder"
	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
	"github.com/quietwatch/quietwatch/examples/moved/site"
)

func setUp(mgr ctrl.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&v1.Site{}).
		Owns(&corev1.ServiceAccount{}).
		Owns(&corev1.ConfigMap{}).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Owns(&autoscalingv2.HorizontalPodAutoscaler{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(site.OfPod)).
		Adaptive(time.Minute).
		SkipNoOpWrites().
		Complete(&site.Reconciler{Client: mgr.GetClient(), Period: 5 * time.Minute})
}
