package standin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/quietwatch/quietwatch/internal/object"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	historyAnnotation  = "deployment.kubernetes.io/revision-history"
	desiredAnnotation  = "deployment.kubernetes.io/desired-replicas"
	maxAnnotation      = "deployment.kubernetes.io/max-replicas"
)

func revisionOf(set *appsv1.ReplicaSet) int {
	n, _ := strconv.Atoi(set.Annotations[revisionAnnotation]) // An adopted one has none.
	return n
}

func (c *cluster) syncDeployment(ctx context.Context, d *appsv1.Deployment) error {
	if object.Terminating(d) {
		return nil
	}
	old, err := dependents[*appsv1.ReplicaSet](ctx, c, d, d.Spec.Selector, &appsv1.ReplicaSetList{})
	if err != nil {
		return err
	}
	slices.SortStableFunc(old, func(a, b *appsv1.ReplicaSet) int { return revisionOf(a) - revisionOf(b) })
	at := slices.IndexFunc(old, func(set *appsv1.ReplicaSet) bool { return hasTemplate(set, d) })
	updated := at >= 0 || !d.Spec.Paused
	if !updated {
		at = len(old) - 1
	}
	var current *appsv1.ReplicaSet
	if at >= 0 {
		current = old[at]
		old = slices.Delete(old, at, at+1)
	} else if updated {
		current = c.newReplicaSet(d)
	}

	var status appsv1.DeploymentStatus
	if current != nil {
		if err := c.promote(ctx, d, current, old); err != nil {
			return err
		}
		s := current.Status
		status = appsv1.DeploymentStatus{
			Replicas: s.Replicas, ReadyReplicas: s.ReadyReplicas, AvailableReplicas: s.AvailableReplicas,
			UnavailableReplicas: max(ptr.Deref(d.Spec.Replicas, 1)-s.AvailableReplicas, 0),
		}
		if updated {
			status.UpdatedReplicas = s.Replicas
		}
	}
	for i, set := range old {
		if err := c.retire(ctx, set, len(old)-i > int(ptr.Deref(d.Spec.RevisionHistoryLimit, 10))); err != nil {
			return err
		}
	}
	// Only a write of the status changes this annotation without raising the generation.
	if current != nil && d.Annotations[revisionAnnotation] != current.Annotations[revisionAnnotation] {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, revisionAnnotation, current.Annotations[revisionAnnotation])
	}
	status.ObservedGeneration, status.Conditions = d.Generation, conditionsOf(d, status, current)
	return report(ctx, c, d, &d.Status, d.Status.ObservedGeneration, status)
}

func hasTemplate(set *appsv1.ReplicaSet, d *appsv1.Deployment) bool {
	template := set.Spec.Template.DeepCopy()
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return equality.Semantic.DeepEqual(*template, d.Spec.Template)
}

func (c *cluster) newReplicaSet(d *appsv1.Deployment) *appsv1.ReplicaSet {
	hash := map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hashOf(d.Spec.Template)}
	set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{
		Selector: d.Spec.Selector.DeepCopy(), Template: *d.Spec.Template.DeepCopy(),
	}}
	set.Namespace, set.Name = d.Namespace, d.Name+"-"+hash[appsv1.DefaultDeploymentUniqueLabelKey]
	set.Labels, set.OwnerReferences = merged(d.Spec.Template.Labels, hash), c.controlledBy(d)
	set.Spec.Template.Labels, set.Spec.Selector.MatchLabels = set.Labels, merged(d.Spec.Selector.MatchLabels, hash)
	return set
}

// promote gives a ReplicaSet, which may be new, the latest revision and all the replicas.
func (c *cluster) promote(
	ctx context.Context, d *appsv1.Deployment, set *appsv1.ReplicaSet, old []*appsv1.ReplicaSet,
) (err error) {
	before, inherited, replicas := set.DeepCopy(), maps.Clone(d.Annotations), ptr.Deref(d.Spec.Replicas, 1)
	maps.DeleteFunc(inherited, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, "deployment.kubernetes.io/")
	})
	surge, _ := strategyOf(d)
	set.Annotations = merged(set.Annotations, inherited, map[string]string{
		desiredAnnotation: fmt.Sprint(replicas), maxAnnotation: fmt.Sprint(replicas + surge),
	})
	next := 1
	if len(old) > 0 {
		next = revisionOf(old[len(old)-1]) + 1
	}
	if earlier := revisionOf(set); earlier < next {
		if set.Annotations[revisionAnnotation] = fmt.Sprint(next); earlier > 0 {
			history := fmt.Sprint(set.Annotations[historyAnnotation], ",", earlier)
			set.Annotations[historyAnnotation] = strings.TrimPrefix(history, ",")
		}
	}
	set.Spec.Replicas, set.Spec.MinReadySeconds = &replicas, d.Spec.MinReadySeconds
	if set.UID == "" {
		err = c.Create(ctx, set)
	} else if !equality.Semantic.DeepEqual(before, set) {
		err = c.Update(ctx, set)
	}
	if err != nil {
		return err
	}
	return c.syncReplicaSet(ctx, set)
}

// retire takes the Pods from an old ReplicaSet, and deletes it if it is beyond the history.
func (c *cluster) retire(ctx context.Context, set *appsv1.ReplicaSet, forget bool) error {
	if ptr.Deref(set.Spec.Replicas, 1) > 0 {
		set.Spec.Replicas = ptr.To[int32](0)
		if err := c.Update(ctx, set); err != nil {
			return err
		}
	}
	if set.Status.Replicas > 0 || set.Status.ObservedGeneration != set.Generation {
		if err := c.syncReplicaSet(ctx, set); err != nil {
			return err
		}
	}
	if !forget {
		return nil
	}
	return c.remove(ctx, set)
}

// strategyOf returns how many Pods a rollout may add, and how many may be unavailable.
func strategyOf(d *appsv1.Deployment) (surge, unavailable int32) {
	rolling, replicas := d.Spec.Strategy.RollingUpdate, int(ptr.Deref(d.Spec.Replicas, 1))
	if rolling == nil {
		return 0, 0
	}
	// The API server has validated both.
	more, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, replicas, true)
	fewer, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false)
	return int32(more), int32(fewer)
}

func conditionsOf(
	d *appsv1.Deployment, status appsv1.DeploymentStatus, current *appsv1.ReplicaSet,
) []appsv1.DeploymentCondition {
	available := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue,
		Reason: "MinimumReplicasAvailable", Message: "Deployment has minimum availability.",
	}
	if _, unavailable := strategyOf(d); status.AvailableReplicas < ptr.Deref(d.Spec.Replicas, 1)-unavailable {
		available.Status, available.Reason = corev1.ConditionFalse, "MinimumReplicasUnavailable"
		available.Message = "Deployment does not have minimum availability."
	}
	progressing := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentProgressing, Status: corev1.ConditionUnknown,
		Reason: "DeploymentPaused", Message: "Deployment is paused",
	}
	if !d.Spec.Paused {
		progressing.Status, progressing.Reason = corev1.ConditionTrue, "NewReplicaSetAvailable"
		progressing.Message = fmt.Sprintf("ReplicaSet %q has successfully progressed.", current.Name)
	}
	conditions, now := []appsv1.DeploymentCondition{available, progressing}, metav1.Now()
	for i := range conditions {
		condition := &conditions[i]
		condition.LastUpdateTime, condition.LastTransitionTime = now, now
		for _, earlier := range d.Status.Conditions {
			if earlier.Type == condition.Type && earlier.Status == condition.Status {
				if condition.LastTransitionTime = earlier.LastTransitionTime; earlier.Message == condition.Message {
					condition.LastUpdateTime = earlier.LastUpdateTime
				}
			}
		}
	}
	return conditions
}
