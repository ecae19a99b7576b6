package predicates_test

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/quietwatch/quietwatch/predicates"
)

// A ConfigMap keeps no generation, and its edits still pass.
func ExampleGenerationChanged() {
	before := &corev1.ConfigMap{Data: map[string]string{"level": "info"}}
	after := &corev1.ConfigMap{Data: map[string]string{"level": "debug"}}

	fmt.Println(predicates.GenerationChanged().Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}))
	// Output: true
}

func ExampleFeatureFlagChanged() {
	dns := predicates.FeatureFlagChanged(func(c *corev1.ConfigMap) map[string]string { return c.Data }, "dns.*")

	for _, flag := range []string{"dns.cache", "proxy.http2"} {
		after := &corev1.ConfigMap{Data: map[string]string{flag: "on"}}
		fmt.Println(flag, dns.Update(event.UpdateEvent{ObjectOld: &corev1.ConfigMap{}, ObjectNew: after}))
	}
	// Output:
	// dns.cache true
	// proxy.http2 false
}

// An autoscaler owns the replica count, so scaling need not wake the Deployment's owner.
func ExampleChange_Ignoring() {
	rule := predicates.DesiredStateChanged().Ignoring("spec.replicas")

	before := &appsv1.Deployment{}
	after := before.DeepCopy()
	after.Generation++
	after.Spec.Replicas = ptr.To(int32(5))
	fmt.Println("scaled:", rule.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}))

	after.Spec.Paused = true
	fmt.Println("scaled and paused:", rule.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}))
	// Output:
	// scaled: false
	// scaled and paused: true
}

func ExampleChange_Validate() {
	fmt.Println(predicates.PathChanged("spec.replcas").Validate(&appsv1.Deployment{}))
	// Output: path "spec.replcas": v1.DeploymentSpec has no field "replcas" (did you mean "replicas"?)
}

// Entering the scope passes, though no condition changed.
func ExampleScope_When() {
	gpu := labels.Set{"pool": "gpu"}
	rule := predicates.Labeled(gpu.AsSelector()).When(predicates.ConditionChanged("Ready"))
	fmt.Println(rule)

	before, after := &corev1.Node{}, &corev1.Node{}
	after.Labels = gpu
	fmt.Println(rule.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}))
	// Output:
	// Labeled("pool=gpu").When(ConditionChanged("Ready"))
	// true
}

// The result suits source.Kind(cache, &corev1.Pod{}, handler, scheduled).
func ExampleTyped() {
	scheduled := predicates.Typed[*corev1.Pod](
		predicates.FieldChanged(func(pod *corev1.Pod) string { return pod.Spec.NodeName }))

	after := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node-3"}}
	fmt.Println(scheduled.Update(event.TypedUpdateEvent[*corev1.Pod]{ObjectOld: &corev1.Pod{}, ObjectNew: after}))
	// Output: true
}
