package standin

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/object"
)

const (
	// imaginaryNode runs the Pods while the cluster has no Node.
	imaginaryNode   = "stand-in"
	claimProtection = "kubernetes.io/pvc-protection"
)

func (c *cluster) addKubelet(mgr manager.Manager) error {
	return errors.Join(
		named(mgr, &corev1.Pod{}).Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(c.unscheduled)).
			Complete(syncing(c, c.syncPod)),
		named(mgr, &corev1.PersistentVolumeClaim{}).Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(claimsOf)).
			Complete(syncing(c, c.syncClaim)))
}

func (c *cluster) unscheduled(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
	var pods corev1.PodList
	_ = c.cache.List(ctx, &pods) // Until it has synced, its own first list wakes them.
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == "" {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&pod)})
		}
	}
	return requests
}

// nodesFor returns the names of the Nodes on which a Pod may run, sorted.
func (c *cluster) nodesFor(ctx context.Context, spec *corev1.PodSpec) (names []string, _ error) {
	var nodes corev1.NodeList
	if err := c.cache.List(ctx, &nodes); err != nil || len(nodes.Items) == 0 {
		return []string{imaginaryNode}, err
	}
	for _, node := range nodes.Items {
		if labels.SelectorFromSet(spec.NodeSelector).Matches(labels.Set(node.Labels)) {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// launch creates a Pod and starts it. It reports false if the name is taken.
func (c *cluster) launch(ctx context.Context, pod *corev1.Pod) (created bool, _ error) {
	if pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 {
		nodes, err := c.nodesFor(ctx, &pod.Spec)
		if err != nil {
			return false, err
		}
		if len(nodes) > 0 {
			pod.Spec.NodeName = nodes[0]
		}
	}
	if err := c.Create(ctx, pod); err != nil {
		return false, client.IgnoreAlreadyExists(err)
	}
	return true, c.syncPod(ctx, pod)
}

func (c *cluster) namesUsedBy(owner types.UID) int {
	known, _ := c.named.Get(owner)
	n, _ := known.(int)
	return n
}

// launchNamed gives a new Pod the next of its owner's generated names. A replacement never has the old name.
func (c *cluster) launchNamed(ctx context.Context, like *corev1.Pod, taken []*corev1.Pod) (*corev1.Pod, error) {
	for owner := like.OwnerReferences[0].UID; ; {
		pod, n := like.DeepCopy(), c.namesUsedBy(owner)
		pod.Name = generatedName(pod.GenerateName, n)
		c.named.Add(owner, n+1)
		if slices.ContainsFunc(taken, func(other *corev1.Pod) bool { return other.Name == pod.Name }) {
			continue
		}
		if created, err := c.launch(ctx, pod); created || err != nil {
			return pod, err
		}
	}
}

// syncPod plays the scheduler and the kubelet.
func (c *cluster) syncPod(ctx context.Context, pod *corev1.Pod) error {
	if object.Terminating(pod) {
		if ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 { // Only a finalizer holds it.
			return nil
		}
		return c.remove(ctx, pod)
	}
	images := hashOf(imagesOf(pod))
	known, seen := c.started.Get(pod.UID)
	if seen && known == images || len(pod.Spec.SchedulingGates) > 0 || hasEnded(pod) {
		return nil
	}
	if !seen && (SetByOthers(pod) && !onlyScheduled(pod) || pod.Status.Phase == corev1.PodRunning) {
		c.started.Add(pod.UID, images)
		return nil
	}
	if pod.Spec.NodeName == "" {
		nodes, err := c.nodesFor(ctx, &pod.Spec)
		if err != nil || len(nodes) == 0 {
			return err
		}
		binding := &corev1.Binding{Target: corev1.ObjectReference{Kind: "Node", Name: nodes[0]}}
		binding.Name, binding.UID = pod.Name, pod.UID
		if err := c.SubResource("binding").Create(ctx, pod, binding); err != nil && !apierrors.IsConflict(err) {
			return err
		}
		return nil // The event of that wakes it again.
	}
	setRunning(pod)
	if err := c.Status().Update(ctx, pod); err != nil {
		return err
	}
	c.started.Add(pod.UID, images)
	return nil
}

// onlyScheduled reports whether the status shows no more than the API server itself writes.
func onlyScheduled(pod *corev1.Pod) bool {
	status := pod.Status.DeepCopy()
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && (c.Status == corev1.ConditionTrue || c.Reason == "SchedulingGated")
	})
	return equality.Semantic.DeepEqual(*status, corev1.PodStatus{Phase: corev1.PodPending, QOSClass: status.QOSClass})
}

func imagesOf(pod *corev1.Pod) (images []string) {
	for _, container := range pod.Spec.Containers {
		images = append(images, container.Image)
	}
	return images
}

func setRunning(pod *corev1.Pod) {
	now, s, hash := metav1.Now(), &pod.Status, fnv.New32a()
	_, _ = fmt.Fprint(hash, pod.Namespace, "/", pod.Name)
	sum := hash.Sum(nil)
	s.Phase, s.StartTime, s.HostIP = corev1.PodRunning, &now, "192.0.2.1"
	s.PodIP = fmt.Sprintf("10.%d.%d.%d", 128|sum[1], sum[2], 1+sum[3]%254)
	s.PodIPs, s.HostIPs = []corev1.PodIP{{IP: s.PodIP}}, []corev1.HostIP{{IP: s.HostIP}}
	s.Conditions, s.InitContainerStatuses, s.ContainerStatuses = nil, nil, nil
	for _, kind := range []corev1.PodConditionType{
		corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled,
	} {
		s.Conditions = append(s.Conditions,
			corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	statusOf := func(container corev1.Container, running bool) corev1.ContainerStatus {
		status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: true, Started: &running}
		if status.State.Running = (&corev1.ContainerStateRunning{StartedAt: now}); !running {
			status.State = corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now},
			}
		}
		return status
	}
	for _, container := range pod.Spec.InitContainers {
		s.InitContainerStatuses = append(s.InitContainerStatuses, statusOf(container, container.RestartPolicy != nil))
	}
	for _, container := range pod.Spec.Containers {
		s.ContainerStatuses = append(s.ContainerStatuses, statusOf(container, true))
	}
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isInactive(pod *corev1.Pod) bool { return hasEnded(pod) || object.Terminating(pod) }

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func count(pods []*corev1.Pod, test func(*corev1.Pod) bool) (n int32) {
	for _, pod := range pods {
		if test(pod) {
			n++
		}
	}
	return n
}

func claimsOf(_ context.Context, pod client.Object) (requests []reconcile.Request) {
	for _, volume := range pod.(*corev1.Pod).Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			key := client.ObjectKey{Namespace: pod.GetNamespace(), Name: claim.ClaimName}
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	return requests
}

// syncClaim binds a claim, gives it the size that it asks for, and lets it go once no Pod uses it.
func (c *cluster) syncClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if !object.Terminating(claim) {
		sized := hashOf(claim.Spec.Resources.Requests)
		known, seen := c.started.Get(claim.UID)
		if seen && known != sized || !seen && !SetByOthers(claim) && claim.Status.Phase != corev1.ClaimBound {
			claim.Status.Phase, claim.Status.AccessModes = corev1.ClaimBound, claim.Spec.AccessModes
			claim.Status.Capacity = claim.Spec.Resources.Requests
			if err := c.Status().Update(ctx, claim); err != nil {
				return err
			}
		}
		c.started.Add(claim.UID, sized)
		return nil
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(claim.Namespace)); err != nil {
		return err
	}
	used := slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return slices.Contains(claimsOf(ctx, &pod), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)})
	})
	if used || !controllerutil.RemoveFinalizer(claim, claimProtection) {
		return nil
	}
	return c.Update(ctx, claim)
}
