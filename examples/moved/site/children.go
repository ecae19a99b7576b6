package site

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
)

type child struct {
	object client.Object
	mutate func()
}

// childrenOf overwrites whole lists, and with them the server's defaults. So CreateOrUpdate finds a difference in the
// Deployment and the Service every time, and sends an update that changes nothing.
func childrenOf(site *v1.Site) []child {
	var (
		account    corev1.ServiceAccount
		page       corev1.ConfigMap
		deployment appsv1.Deployment
		service    corev1.Service
		autoscaler autoscalingv2.HorizontalPodAutoscaler
	)
	selector := map[string]string{Label: site.Name}
	return []child{
		{&account, func() { account.AutomountServiceAccountToken = ptr.To(false) }},
		{&page, func() { page.Data = map[string]string{"index.html": site.Spec.Page} }},
		{&deployment, func() {
			deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: selector}
			deployment.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector}, Spec: podOf(site)}
		}},
		{&service, func() { service.Spec.Selector, service.Spec.Ports = selector, []corev1.ServicePort{{Port: 80}} }},
		{&autoscaler, func() {
			autoscaler.Spec.MinReplicas, autoscaler.Spec.MaxReplicas = ptr.To[int32](2), 10
			autoscaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{
				APIVersion: "apps/v1", Kind: "Deployment", Name: site.Name,
			}
		}},
	}
}

func podOf(site *v1.Site) corev1.PodSpec {
	page := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: site.Name}}
	return corev1.PodSpec{
		ServiceAccountName: site.Name,
		Volumes:            []corev1.Volume{{Name: "page", VolumeSource: corev1.VolumeSource{ConfigMap: page}}},
		Containers: []corev1.Container{{
			Name: "server", Image: site.Spec.Image,
			VolumeMounts: []corev1.VolumeMount{{Name: "page", MountPath: "/usr/share/nginx/html"}},
		}},
	}
}
