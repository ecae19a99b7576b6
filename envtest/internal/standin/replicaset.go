package standin

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quietwatch/quietwatch/internal/object"
)

// syncBareReplicaSet leaves the ReplicaSets of a Deployment to that one's reconcile.
func (c *cluster) syncBareReplicaSet(ctx context.Context, set *appsv1.ReplicaSet) error {
	if owner := metav1.GetControllerOf(set); owner != nil && owner.Kind == "Deployment" {
		return nil
	}
	return c.syncReplicaSet(ctx, set)
}

func (c *cluster) syncReplicaSet(ctx context.Context, set *appsv1.ReplicaSet) error {
	if object.Terminating(set) {
		return nil
	}
	all, err := c.podsOf(ctx, set, set.Spec.Selector)
	if err != nil {
		return err
	}
	pods, wanted := slices.DeleteFunc(slices.Clone(all), isInactive), int(ptr.Deref(set.Spec.Replicas, 1))
	for len(pods) < wanted {
		pod, err := c.launchNamed(ctx, c.newPod(set, &set.Spec.Template, ""), all)
		if err != nil {
			return err
		}
		all, pods = append(all, pod), append(pods, pod)
	}
	// Those that are not ready go first, and then those that were named last.
	names := c.namesUsedBy(set.UID) + len(all)
	rank := func(pod *corev1.Pod) (n int) {
		for n < names && generatedName(set.Name+"-", n) != pod.Name {
			n++
		}
		if !isReady(pod) {
			n += names + 1
		}
		return n
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return rank(a) - rank(b) })
	for _, pod := range pods[wanted:] {
		if err := c.remove(ctx, pod); err != nil {
			return err
		}
	}
	ready := count(pods[:wanted], isReady)
	return report(ctx, c, set, &set.Status, set.Status.ObservedGeneration, appsv1.ReplicaSetStatus{
		ObservedGeneration: set.Generation, Replicas: int32(wanted), FullyLabeledReplicas: int32(wanted),
		ReadyReplicas: ready, AvailableReplicas: ready,
	})
}
