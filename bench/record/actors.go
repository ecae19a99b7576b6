package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/quietwatch/quietwatch/bench"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// operate makes the reference reconciler's writes.
func (r *recorder) operate() {
	operator, writes := r.as("operator"), r.world.Reconcile()
	widget := r.world.Widget.DeepCopy()
	if writes.AddFinalizer {
		controllerutil.AddFinalizer(widget, bench.Finalizer)
		operator.update(widget)
	}
	if writes.Apply != (bench.Workload{}) {
		operator.apply(writes.Apply)
	}
	if writes.Report != (bench.Status{}) {
		widget.Status.Phase, widget.Status.Value = writes.Report.Phase, writes.Report.Available
		operator.report(widget)
	}
	if writes.CleanUp {
		operator.remove(r.world.Deployment.DeepCopy())
		controllerutil.RemoveFinalizer(widget, bench.Finalizer)
		operator.update(widget)
	}
}

func (a actor) apply(want bench.Workload) {
	d, write := a.world.Deployment.DeepCopy(), a.update
	if d == nil {
		labels := map[string]string{"app": "shop"}
		d, write = &appsv1.Deployment{ObjectMeta: shop()}, a.create
		d.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		d.Spec.Template.Labels = labels
		d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "shop"}}
	}
	d.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(a.world.Widget, testapi.GroupVersion.WithKind("Widget")),
	}
	d.Spec.Replicas = &want.Replicas
	d.Spec.Template.Annotations = map[string]string{bench.CacheFlag: want.Cache, bench.PasswordHash: want.PasswordHash}
	d.Spec.Template.Spec.Containers[0].Image = want.Image
	write(d)
}

// rollOut plays the Deployment's controller: it surges by one Pod, waits for it, and retires an old one.
func (r *recorder) rollOut() {
	controller := r.as("kube-controller-manager")
	edit(controller, r.world.Deployment, func(d *appsv1.Deployment) {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, "deployment.kubernetes.io/revision", fmt.Sprint(d.Generation))
	})
	want, old := *r.world.Deployment.Spec.Replicas, r.world.Deployment.Status.Replicas
	progress := func(updated, available int32, reason string) {
		r.now = r.now.Add(5 * time.Second)
		d := r.world.Deployment.DeepCopy()
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: old + updated, UpdatedReplicas: updated,
			ReadyReplicas: old + available, AvailableReplicas: old + available, UnavailableReplicas: updated - available,
			Conditions: []appsv1.DeploymentCondition{{
				Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: reason,
				LastUpdateTime: metav1.NewTime(r.now), LastTransitionTime: d.CreationTimestamp,
			}},
		}
		controller.report(d)
		r.operate()
	}
	progress(0, 0, "NewReplicaSetCreated")
	for n := range want {
		progress(n+1, n, "ReplicaSetUpdated")
		progress(n+1, n+1, "ReplicaSetUpdated")
		if old > 0 {
			old--
			progress(n+1, n+1, "ReplicaSetUpdated")
		}
	}
	progress(want, want, "NewReplicaSetAvailable")
}

// heartbeat plays the kubelet's periodic report, after any changes.
func (r *recorder) heartbeat(changes ...func(*corev1.NodeStatus)) {
	r.now = r.now.Add(5 * time.Minute)
	node := r.world.Node.DeepCopy()
	for _, change := range changes {
		change(&node.Status)
	}
	for i := range node.Status.Conditions {
		node.Status.Conditions[i].LastHeartbeatTime = metav1.NewTime(r.now)
	}
	r.as("kubelet").report(node)
	r.operate()
}

func (r *recorder) condition(kind corev1.NodeConditionType, to corev1.ConditionStatus) func(*corev1.NodeStatus) {
	return func(status *corev1.NodeStatus) {
		for i, c := range status.Conditions {
			if c.Type == kind {
				status.Conditions[i].Status, status.Conditions[i].LastTransitionTime = to, metav1.NewTime(r.now)
			}
		}
	}
}
