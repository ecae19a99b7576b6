package compare_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/randfill"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

func TestChangesAreTheSameInEveryForm(t *testing.T) {
	type changes = []compare.Change
	ready := slices.IndexFunc(testapi.Pod("p").Status.Conditions,
		func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want changes
	}{
		"bookkeeping": {func(p *corev1.Pod) { p.ResourceVersion, p.ManagedFields, p.Kind = "x", nil, "" }, nil},
		"a label":     {func(p *corev1.Pod) { p.Labels["a.b/c"] = "" }, changes{{Path: "metadata.labels[a.b/c]"}}},
		"two elements": {func(p *corev1.Pod) { p.Spec.Containers[0].Image, p.Spec.Containers[2].Image = "a", "b" },
			changes{{Path: "spec.containers[*].image"}}},
		"a list's length": {func(p *corev1.Pod) { p.Spec.Containers = p.Spec.Containers[1:] },
			changes{{Path: "spec.containers"}}},
		"a quantity": {func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("7") },
			changes{{Path: "spec.containers[*].resources.requests.cpu"}}},
		"a pointer": {func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = ptr.To[int64](1) },
			changes{{Path: "spec.activeDeadlineSeconds"}}},
		"a condition's timestamp": {func(p *corev1.Pod) { p.Status.Conditions[ready].LastProbeTime = metav1.Now() },
			changes{{Path: "status.conditions[*].lastProbeTime", Condition: "Ready"}}},
		"a condition that goes": {func(p *corev1.Pod) {
			p.Status.Conditions = slices.Delete(p.Status.Conditions, ready, ready+1)
		}, changes{{Path: "status.conditions", Condition: "Ready"}}},
		"the order of conditions": {func(p *corev1.Pod) { slices.Reverse(p.Status.Conditions) },
			changes{{Path: "status.conditions"}}},
	} {
		before, after := testapi.Pod("p"), testapi.Pod("p")
		c.edit(after)
		loose := func(pod *corev1.Pod) runtime.Object { return &unstructured.Unstructured{Object: compare.JSON(pod)} }
		for _, pair := range [][2]runtime.Object{{before, after}, {after, before}, {loose(before), loose(after)}} {
			got, ok := compare.Changes(pair[0], pair[1], 5)
			NewWithT(t).Expect(got).To(Equal(c.want), "%s, %T", name, pair[0])
			NewWithT(t).Expect(ok).To(BeTrue())
		}
	}
}

// A change that Changes overlooked could wait behind the repeats of the same update.
func TestChangesFindsWhatDiffFinds(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 2)
	for range 200 {
		before, after := testapi.Pod("p"), testapi.Pod("p")
		filler.Fill(&after.Spec.Containers[1])
		filler.Fill(&after.Status.ContainerStatuses[0])
		changes, _ := compare.Changes(before, after, 1000)
		paths, _ := compare.Substance.Diff(before, after, 1000)
		for _, path := range paths {
			if !slices.ContainsFunc(changes, func(c compare.Change) bool {
				return strings.HasPrefix(path, c.Path) || strings.HasPrefix(c.Path, path)
			}) {
				t.Fatalf("%s is not among %v", path, changes)
			}
		}
	}
}

type InlineRules struct {
	Rule string `json:"rule"`
}

type inlinePolicy struct {
	metav1.TypeMeta `json:",inline"`
	*InlineRules    `json:",inline"`
	Heartbeat       int `json:"heartbeat"`
}

func (p *inlinePolicy) DeepCopyObject() runtime.Object { return p }

// If only the heartbeat is listed, Adaptive takes the first change of the rule for a repeat.
func TestAnInlinePointerThatAppearsAtTheRootIsAChange(t *testing.T) {
	_, ok := compare.Changes(&inlinePolicy{}, &inlinePolicy{InlineRules: &InlineRules{"deny"}, Heartbeat: 1}, 32)
	NewWithT(t).Expect(ok).To(BeFalse(), "it has no path")
}
