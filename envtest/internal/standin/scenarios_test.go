package standin_test

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type step struct {
	name string
	do   func(context.Context, client.Client) error
}

var (
	named    = metav1.ObjectMeta{Name: "web", Annotations: map[string]string{"team": "a"}}
	selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	template = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "v1"}}},
	}

	deployment = &appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{
		Replicas: ptr.To[int32](3), Selector: selector, Template: template,
	}}
	statefulSet = &appsv1.StatefulSet{ObjectMeta: named, Spec: appsv1.StatefulSetSpec{
		Replicas: ptr.To[int32](3), Selector: selector, Template: template, ServiceName: "peers",
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data"},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
				},
			},
		}},
	}}
	daemonSet = &appsv1.DaemonSet{ObjectMeta: named, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}}
	job       = &batchv1.Job{ObjectMeta: named, Spec: batchv1.JobSpec{
		Parallelism: ptr.To[int32](2), Completions: ptr.To[int32](2), BackoffLimit: ptr.To[int32](0),
		CompletionMode: ptr.To(batchv1.IndexedCompletion),
		Template: corev1.PodTemplateSpec{
			Spec: corev1.PodSpec{Containers: template.Spec.Containers, RestartPolicy: corev1.RestartPolicyNever},
		},
	}}
)

func fresh(obj client.Object) client.Object { return obj.DeepCopyObject().(client.Object) }

func create(obj client.Object) step {
	return step{"create", func(ctx context.Context, c client.Client) error { return c.Create(ctx, fresh(obj)) }}
}

func change(obj client.Object, spec string) step {
	return step{spec, func(ctx context.Context, c client.Client) error {
		return c.Patch(ctx, fresh(obj), client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec":`+spec+`}`)))
	}}
}

func image(obj client.Object, name string) step {
	return change(obj, fmt.Sprintf(`{"template":{"spec":{"containers":[{"name":"main","image":%q}]}}}`, name))
}

func remove(obj client.Object, policy metav1.DeletionPropagation) step {
	return step{"delete with " + string(policy), func(ctx context.Context, c client.Client) error {
		return c.Delete(ctx, fresh(obj), client.PropagationPolicy(policy))
	}}
}

// onPod acts on the first Pod that is running.
func onPod(name string, act func(context.Context, client.Client, *corev1.Pod) error) step {
	return step{name, func(ctx context.Context, c client.Client) error {
		var pods corev1.PodList
		if err := c.List(ctx, &pods); err != nil {
			return err
		}
		i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
		return act(ctx, c, &pods.Items[i])
	}}
}

func podStatus(status string) step {
	return onPod(status, func(ctx context.Context, c client.Client, pod *corev1.Pod) error {
		return c.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`)))
	})
}

var (
	deletePod = onPod("delete a Pod", func(ctx context.Context, c client.Client, pod *corev1.Pod) error {
		return c.Delete(ctx, pod)
	})
	unready = podStatus(`{"conditions":[{"type":"Ready","status":"False"}]}`)
)

// deletions deletes a workload in each way, and creates it again in between.
func deletions(obj client.Object) []step {
	return []step{
		remove(obj, metav1.DeletePropagationOrphan), create(obj), remove(obj, metav1.DeletePropagationForeground),
		create(obj), remove(obj, metav1.DeletePropagationBackground),
	}
}

var scenarios = map[string][]step{
	"deployment": append([]step{
		create(deployment), change(deployment, `{"replicas":1}`), change(deployment, `{"replicas":3}`), deletePod,
		image(deployment, "v2"), image(deployment, "v1"),
	}, deletions(deployment)...),
	"unready": {
		create(deployment), unready, change(deployment, `{"replicas":2}`), change(deployment, `{"paused":true}`),
	},
	"statefulset": append([]step{
		create(statefulSet), change(statefulSet, `{"replicas":1}`), change(statefulSet, `{"replicas":3}`), deletePod,
		image(statefulSet, "v2"), image(statefulSet, "v1"),
	}, deletions(statefulSet)...),
	"partition": {
		create(statefulSet), change(statefulSet, `{"updateStrategy":{"rollingUpdate":{"partition":2}}}`),
		image(statefulSet, "v2"), deletePod, change(statefulSet, `{"updateStrategy":{"rollingUpdate":{"partition":0}}}`),
		change(statefulSet, `{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}`), image(statefulSet, "v3"),
		deletePod, unready,
	},
	"claims": {
		create(statefulSet), change(statefulSet, `{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Delete"}}`),
		change(statefulSet, `{"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Delete"}}`),
		change(statefulSet, `{"replicas":2}`), remove(statefulSet, metav1.DeletePropagationBackground),
	},
	"daemonset": append([]step{create(daemonSet), deletePod, image(daemonSet, "v2"), image(daemonSet, "v1")},
		deletions(daemonSet)[2:]...),
	"job": {
		create(job), change(job, `{"suspend":true}`), change(job, `{"suspend":false}`),
		podStatus(`{"phase":"Succeeded"}`), podStatus(`{"phase":"Succeeded"}`),
		remove(job, metav1.DeletePropagationForeground),
	},
}
