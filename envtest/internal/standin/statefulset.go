package standin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

func (c *cluster) syncStatefulSet(ctx context.Context, set *appsv1.StatefulSet) error {
	if object.Terminating(set) {
		return nil
	}
	h, err := c.revise(ctx, set, set.Spec.Selector, set.Spec.Template, "controller.kubernetes.io/hash")
	if err != nil {
		return err
	}
	existing, err := c.podsOf(ctx, set, set.Spec.Selector)
	if err != nil {
		return err
	}
	update, current := h.newest().Name, set.Status.CurrentRevision
	if h.template(current) == nil {
		current = update
	}
	first, partition := 0, 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		partition = first + int(ptr.Deref(rolling.Partition, 0))
	}
	rolls := set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType

	var pods []*corev1.Pod
	for ordinal := first; ordinal < first+int(ptr.Deref(set.Spec.Replicas, 1)); ordinal++ {
		name, revision := fmt.Sprint(set.Name, "-", ordinal), update
		if ordinal < partition {
			revision = current
		}
		var pod *corev1.Pod
		if at := slices.IndexFunc(existing, func(p *corev1.Pod) bool { return p.Name == name }); at >= 0 {
			pod = existing[at]
			existing = slices.Delete(existing, at, at+1)
		}
		if pod != nil && (hasEnded(pod) || rolls && ordinal >= partition && revisionIn(pod) != update) {
			if err := c.remove(ctx, pod); err != nil {
				return err
			}
			pod = nil
		}
		if err := c.ensureClaims(ctx, set, name, pod == nil); err != nil {
			return err
		}
		if pod == nil {
			pod = c.newMember(set, h.template(revision), revision, ordinal)
			// If a finalizer holds the old Pod, its deletion wakes the set again.
			if created, err := c.launch(ctx, pod); err != nil {
				return err
			} else if !created {
				continue
			}
		}
		pods = append(pods, pod)
	}
	for _, surplus := range existing {
		if err := c.removeMember(ctx, set, surplus); err != nil {
			return err
		}
	}

	at := func(revision string) int32 {
		return count(pods, func(pod *corev1.Pod) bool { return !object.Terminating(pod) && revisionIn(pod) == revision })
	}
	ready := count(pods, isReady)
	if all := int32(len(pods)); rolls && at(update) == all && ready == all {
		current = update
	}
	return cmp.Or(c.truncate(ctx, h, set.Spec.RevisionHistoryLimit, current),
		report(ctx, c, set, &set.Status, set.Status.ObservedGeneration, appsv1.StatefulSetStatus{
			ObservedGeneration: set.Generation, Replicas: int32(len(pods)), ReadyReplicas: ready, AvailableReplicas: ready,
			CurrentRevision: current, CurrentReplicas: at(current), UpdateRevision: update, UpdatedReplicas: at(update),
			CollisionCount: ptr.To[int32](0),
		}))
}

func revisionIn(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }

func (c *cluster) newMember(
	set *appsv1.StatefulSet, template *corev1.PodTemplateSpec, revision string, ordinal int,
) *corev1.Pod {
	pod := c.newPod(set, template, fmt.Sprint(set.Name, "-", ordinal))
	pod.Labels[appsv1.ControllerRevisionHashLabelKey], pod.Labels[appsv1.StatefulSetPodNameLabel] = revision, pod.Name
	pod.Labels[appsv1.PodIndexLabel] = strconv.Itoa(ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName
	var volumes []corev1.Volume
	for _, claim := range set.Spec.VolumeClaimTemplates {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}
		volumes = append(volumes,
			corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
	}
	pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
	return pod
}

// ensureClaims creates a new Pod's claims, and gives the claims the owner that the retention policy asks for.
func (c *cluster) ensureClaims(ctx context.Context, set *appsv1.StatefulSet, pod string, create bool) error {
	var owners []metav1.OwnerReference
	if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil &&
		policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		owners = c.controlledBy(set)
	}
	for _, template := range set.Spec.VolumeClaimTemplates {
		key := client.ObjectKey{Namespace: set.Namespace, Name: template.Name + "-" + pod}
		claim := &corev1.PersistentVolumeClaim{}
		err := c.Get(ctx, key, claim)
		if err == nil && create && object.Terminating(claim) { // It must go before a new Pod holds it again.
			err = cmp.Or(c.syncClaim(ctx, claim), c.Get(ctx, key, claim))
		}
		switch owned := metav1.IsControlledBy(claim, set); {
		case client.IgnoreNotFound(err) != nil:
		case err != nil && create:
			claim = &corev1.PersistentVolumeClaim{Spec: *template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name, OwnerReferences: owners, Finalizers: template.Finalizers,
				Labels: merged(template.Labels, set.Spec.Selector.MatchLabels), Annotations: merged(template.Annotations),
			}}
			if err = c.Create(ctx, claim); err == nil {
				err = c.syncClaim(ctx, claim)
			}
		case err != nil:
			err = nil
		case owned != (owners != nil) && (owned || metav1.GetControllerOf(claim) == nil):
			others := slices.DeleteFunc(claim.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == set.UID })
			claim.OwnerReferences = append(others, owners...)
			err = c.Update(ctx, claim)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) removeMember(ctx context.Context, set *appsv1.StatefulSet, pod *corev1.Pod) error {
	if _, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-")); err != nil {
		return nil // It only has the same labels.
	}
	err := c.remove(ctx, pod)
	if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil &&
		policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		for _, template := range set.Spec.VolumeClaimTemplates {
			claim := &corev1.PersistentVolumeClaim{}
			claim.Namespace, claim.Name = set.Namespace, template.Name+"-"+pod.Name
			err = cmp.Or(err, client.IgnoreNotFound(c.Delete(ctx, claim)))
		}
	}
	return err
}
