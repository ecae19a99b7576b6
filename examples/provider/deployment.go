package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/quietwatch/quietwatch/examples/provider/api/v1"
)

const (
	revisionLabel      = "provider.quietwatch.dev/revision"
	checksumAnnotation = "provider.quietwatch.dev/secret-checksum"
	containerName      = "provider"
)

// configure sets the fields that the operator owns and keeps the rest. Replacing the whole spec would drop the API
// server's defaults, and every reconcile would then find a difference to write.
func configure(deployment *appsv1.Deployment, revision *v1.Revision, config *v1.Config, secret *corev1.Secret) {
	deployment.Spec.Replicas = ptr.To(config.Spec.Replicas)
	deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{revisionLabel: revision.Name}}

	pod := &deployment.Spec.Template
	metav1.SetMetaDataLabel(&pod.ObjectMeta, revisionLabel, revision.Name)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, checksumAnnotation, checksum(secret))

	container := corev1.Container{Name: containerName}
	for _, existing := range pod.Spec.Containers {
		if existing.Name == containerName {
			container = existing
		}
	}
	container.Image = revision.Spec.Image
	container.Args = config.Spec.Args
	container.EnvFrom = []corev1.EnvFromSource{{
		SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}},
	}}
	pod.Spec.Containers = []corev1.Container{container}
}

// checksum changes with the Secret's data, so that a rotation restarts the Pods. It is keyed by the Secret's UID, so
// the Deployment alone is not enough to test a guessed password.
func checksum(secret *corev1.Secret) string {
	sum := hmac.New(sha256.New, []byte(secret.UID))
	sum.Write(fmt.Appendf(nil, "%q", secret.Data)) // fmt prints a map in key order
	return hex.EncodeToString(sum.Sum(nil))
}

func available(deployment *appsv1.Deployment) bool {
	return slices.ContainsFunc(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionTrue
	})
}
