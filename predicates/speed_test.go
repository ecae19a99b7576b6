package predicates_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/predicates"
)

var podForms = []client.Object{&corev1.Pod{}, &unstructured.Unstructured{}}

// decodePod decodes afresh, so that no two Pods share memory.
func decodePod(like client.Object, version string) client.Object {
	pod := like.DeepCopyObject().(client.Object)
	utilruntime.Must(yaml.Unmarshal(testapi.PodYAML, pod))
	pod.SetResourceVersion(version)
	return pod
}

func withFlags(n int) (before, after *widget) {
	before, after = edited()
	for _, w := range []*widget{before, after} {
		w.Spec.Flags = map[string]string{}
		for i := range n {
			w.Spec.Flags[fmt.Sprint("flag-", i)] = fmt.Sprint("value-", i)
		}
	}
	return before, after
}

func TestDroppingAnUpdateAllocatesNothing(t *testing.T) {
	check := func(rule predicate.Predicate, before, after client.Object) {
		var woke bool
		if n := testing.AllocsPerRun(20, func() { woke = passes(rule, before, after) }); n > 0 || woke {
			t.Errorf("%s on %T: %v allocations, woke = %t", rule, after, n, woke)
		}
	}
	for _, like := range podForms {
		before, after := decodePod(like, "1"), decodePod(like, "2")
		for _, rule := range []predicate.Predicate{
			GenerationChanged(), DesiredStateChanged(), AnythingChanged(), StatusChanged(), ConditionChanged("Ready"),
			LabelChanged(), AnnotationChanged("prometheus.io/*"), PathChanged("spec.volumes[*].secret.secretName"),
			LifecycleOnly(), AnyOf(LabelChanged("app"), StatusChanged()), AnythingChanged().Ignoring("spec.nodeName"),
			Named("other"), InNamespace("prod").When(GenerationChanged()),
		} {
			check(rule, before, after)
		}
	}
	before, after := withFlags(1000)
	check(FeatureFlagChanged(flagsOf, "flag-1", "absent"), before, after)
	check(FeatureFlagChanged(flagsOf, "flag-1*"), before, after)
	check(FieldChanged(flagsOf), before, after)
	before, after = edited(restamp, reorder, heartbeat)
	check(DesiredStateChanged(), before, after)
	check(ConditionChanged("Ready"), before, after)
}

// beside runs subject as the benchmark, then baseline for as long, and returns their times for one call.
// Each must return true.
func beside(b *testing.B, subject, baseline func() bool) (subjectNs, baselineNs float64) {
	b.ReportAllocs()
	for b.Loop() {
		if !subject() {
			b.Fatal("the subject's verdict is wrong")
		}
	}
	calls, start := 0, time.Now()
	for ; time.Since(start) < b.Elapsed(); calls += 100 {
		for range 100 {
			if !baseline() {
				b.Fatal("the baseline's verdict is wrong")
			}
		}
	}
	baselineNs = float64(time.Since(start)) / float64(calls)
	b.ReportMetric(baselineNs, "baseline-ns/op")
	return float64(b.Elapsed()) / float64(b.N), baselineNs
}

// BenchmarkEqualPods times a whole AnythingChanged verdict. Its baseline is equality.Semantic.DeepEqual.
func BenchmarkEqualPods(b *testing.B) {
	for i, name := range []string{"typed", "unstructured"} {
		b.Run(name, func(b *testing.B) {
			pod, twin, next := decodePod(podForms[i], "1"), decodePod(podForms[i], "1"), decodePod(podForms[i], "2")
			var rule predicate.Predicate = AnythingChanged()
			subject, baseline := beside(b,
				func() bool { return !passes(rule, pod, next) },
				func() bool { return equality.Semantic.DeepEqual(pod, twin) })
			b.ReportMetric(baseline/subject, "times-faster")
		})
	}
}

// BenchmarkFeatureFlagChanged times an exact key among 1,000 flags. Its baseline is the same among 10.
func BenchmarkFeatureFlagChanged(b *testing.B) {
	among := func(n int) func() bool {
		var rule predicate.Predicate = FeatureFlagChanged(flagsOf, "flag-7")
		before, after := withFlags(n)
		return func() bool { return !passes(rule, before, after) }
	}
	many, few := beside(b, among(1000), among(10))
	b.ReportMetric(many/few, "times-as-long")
}
