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
)

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

// rollOut starts the Pods in the tick after the operator has made its children, and makes them ready in the next.
func (l *life) rollOut(ctx context.Context) error {
	if l.started {
		l.rolledOut = true
		return cmp.Or(l.setReady(ctx, 0, true), l.setReady(ctx, 1, true))
	}
	deployment := &appsv1.Deployment{}
	err := cmp.Or(l.Get(ctx, l.key, &autoscalingv2.HorizontalPodAutoscaler{}), l.Get(ctx, l.key, deployment))
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	l.started = true
	// The autoscaler raises it to its minimum, and the Deployment controller numbers the revision.
	err = l.Patch(ctx, deployment, merge(
		`{"metadata":{"annotations":{"deployment.kubernetes.io/revision":"1"}},"spec":{"replicas":%d}}`, pods))
	for i := range pods {
		pod := l.pod(i)
		pod.Labels, pod.Spec = deployment.Spec.Template.Labels, deployment.Spec.Template.Spec
		err = cmp.Or(err, l.Create(ctx, pod),
			l.Status().Patch(ctx, pod, merge(`{"status":{"conditions":[{"type":"PodScheduled","status":"True"}]}}`)),
			l.reportPod(ctx, i, false))
	}
	return cmp.Or(err, l.reportDeployment(ctx))
}

func (l *life) setReady(ctx context.Context, pod int, ready bool) error {
	if ready {
		l.ready++
	} else {
		l.ready--
	}
	return cmp.Or(l.reportPod(ctx, pod, ready), l.reportDeployment(ctx))
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func (l *life) reportPod(ctx context.Context, i int, ready bool) error {
	return l.Status().Patch(ctx, l.pod(i), merge(`{"status":{"phase":"Running","podIP":"192.0.2.%[1]d",
		"conditions":[{"type":"PodScheduled","status":"True"},{"type":"Initialized","status":"True"},
			{"type":"ContainersReady","status":%[2]q,"lastTransitionTime":%[3]q},
			{"type":"Ready","status":%[2]q,"lastTransitionTime":%[3]q}],
		"containerStatuses":[{"name":"server","image":"nginx:1.29","imageID":"","restartCount":0,"started":true,
			"ready":%[4]t,"state":{"running":{}}}]}}`, i+1, conditionStatus(ready), now(), ready))
}

func (l *life) reportDeployment(ctx context.Context) error {
	return l.Status().Patch(ctx, &appsv1.Deployment{ObjectMeta: l.meta(l.key.Name)}, merge(`{"status":{
		"observedGeneration":2,"replicas":%[1]d,"updatedReplicas":%[1]d,
		"readyReplicas":%[2]d,"availableReplicas":%[2]d,"unavailableReplicas":%[3]d,
		"conditions":[{"type":"Progressing","status":"True"},
			{"type":"Available","status":%[4]q,"lastUpdateTime":%[5]q,"lastTransitionTime":%[5]q}]}}`,
		pods, l.ready, pods-l.ready, conditionStatus(l.ready == pods), now()))
}

// reportMetrics writes a CPU load that never calls for another replica.
func (l *life) reportMetrics(ctx context.Context, tick int) error {
	load := 40 + (7*tick+l.number)%20
	return l.Status().Patch(ctx, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: l.meta(l.key.Name)}, merge(`{"status":{
		"currentReplicas":%[1]d,"desiredReplicas":%[1]d,"currentMetrics":[{"type":"Resource",
			"resource":{"name":"cpu","current":{"averageUtilization":%[2]d,"averageValue":"%[2]dm"}}}]}}`, pods, load))
}
