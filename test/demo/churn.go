package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/examples/moved/site"
)

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// scaleUp is the autoscaler, which raises the Deployment to its minimum once the operator has made both.
func (l *life) scaleUp(ctx context.Context) error {
	deployment := &appsv1.Deployment{}
	err := cmp.Or(l.Get(ctx, l.key, &autoscalingv2.HorizontalPodAutoscaler{}), l.Get(ctx, l.key, deployment))
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	l.ready = pods
	return l.Patch(ctx, deployment, merge(`{"spec":{"replicas":%d}}`, pods))
}

// probe reports the result of one Pod's readiness probe.
func (l *life) probe(ctx context.Context, ready corev1.ConditionStatus) error {
	var all corev1.PodList
	err := l.List(ctx, &all, client.InNamespace(l.key.Namespace), client.MatchingLabels{site.Label: l.key.Name})
	if err != nil || len(all.Items) < pods { // On a busy machine, they may not have started yet.
		return err
	}
	if l.ready = pods; ready != corev1.ConditionTrue {
		l.ready--
	}
	return l.Status().Patch(ctx, &all.Items[0], client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil,
		`{"status":{"conditions":[{"type":"ContainersReady","status":%[1]q,"lastTransitionTime":%[2]q},
			{"type":"Ready","status":%[1]q,"lastTransitionTime":%[2]q}]}}`, ready, time.Now().UTC().Format(time.RFC3339))))
}

// reportMetrics writes a CPU load that never calls for another replica.
func (l *life) reportMetrics(ctx context.Context, tick int) error {
	load := 40 + (7*tick+l.number)%20
	return l.Status().Patch(ctx, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: l.meta(l.key.Name)}, merge(`{"status":{
		"currentReplicas":%[1]d,"desiredReplicas":%[1]d,"currentMetrics":[{"type":"Resource",
			"resource":{"name":"cpu","current":{"averageUtilization":%[2]d,"averageValue":"%[2]dm"}}}]}}`, pods, load))
}
