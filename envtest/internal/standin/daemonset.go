package standin

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quietwatch/quietwatch/internal/object"
)

func (c *cluster) syncDaemonSet(ctx context.Context, set *appsv1.DaemonSet) error {
	if object.Terminating(set) {
		return nil
	}
	h, err := c.revise(ctx, set, set.Spec.Selector, set.Spec.Template, appsv1.DefaultDaemonSetUniqueLabelKey)
	if err != nil {
		return err
	}
	existing, errPods := c.podsOf(ctx, set, set.Spec.Selector)
	nodes, errNodes := c.nodesFor(ctx, &set.Spec.Template.Spec)
	if err := cmp.Or(errPods, errNodes); err != nil {
		return err
	}
	hash := h.newest().Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
	updated := func(pod *corev1.Pod) bool { return revisionIn(pod) == hash }

	var pods []*corev1.Pod
	runsOn := func(node string) bool {
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node })
	}
	for _, pod := range existing {
		outdated := !updated(pod) && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
		if !outdated && !isInactive(pod) && slices.Contains(nodes, pod.Spec.NodeName) && !runsOn(pod.Spec.NodeName) {
			pods = append(pods, pod)
		} else if err := c.remove(ctx, pod); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		if runsOn(node) {
			continue
		}
		pod := c.newPod(set, &set.Spec.Template, generatedName(set.Name+"-", node+hash))
		pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] = hash
		pod.Labels["pod-template-generation"] = set.Annotations[appsv1.DeprecatedTemplateGeneration]
		pod.Spec.NodeName = node
		if created, err := c.launch(ctx, pod); err != nil {
			return err
		} else if created {
			pods = append(pods, pod)
		}
	}
	ready, desired := count(pods, isReady), int32(len(nodes))
	return cmp.Or(c.truncate(ctx, h, set.Spec.RevisionHistoryLimit, ""),
		report(ctx, c, set, &set.Status, set.Status.ObservedGeneration, appsv1.DaemonSetStatus{
			ObservedGeneration: set.Generation, DesiredNumberScheduled: desired, CurrentNumberScheduled: int32(len(pods)),
			UpdatedNumberScheduled: count(pods, updated), NumberReady: ready, NumberAvailable: ready,
			NumberUnavailable: desired - ready,
		}))
}
