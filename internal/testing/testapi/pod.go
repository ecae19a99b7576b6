package testapi

import (
	_ "embed"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// PodYAML is a running Pod of three containers, as an API server returns it.
//
//go:embed pod.yaml
var PodYAML []byte

// Pod decodes PodYAML afresh, so that no two share memory.
func Pod(name string) *corev1.Pod {
	var pod corev1.Pod
	if err := yaml.Unmarshal(PodYAML, &pod); err != nil {
		panic(err)
	}
	pod.Name = name
	return &pod
}
