package compare_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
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

// change is a compare.Change without its parsed path and its time.
type change struct {
	text, condition string
	noise           bool
	form            compare.Form
}

func changesOf(t *testing.T, a, b runtime.Object) (found []change) {
	changes, more := compare.Changes(a, b, 1000)
	NewWithT(t).Expect(more).To(BeFalse())
	for _, c := range changes {
		NewWithT(t).Expect(c.Path.String()).To(Equal(c.Text))
		found = append(found, change{c.Text, c.Condition, c.Noise, c.Form})
	}
	return found
}

func loose(obj runtime.Object) runtime.Object {
	return &unstructured.Unstructured{Object: compare.JSON(obj)}
}

func TestChangesAreTheSameInEveryForm(t *testing.T) {
	type changes = []change
	ready := slices.IndexFunc(testapi.Pod("p").Status.Conditions,
		func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	earlier := metav1.NewTime(time.Now().Add(-time.Hour).Truncate(time.Second))
	pod := func() *corev1.Pod {
		p := testapi.Pod("p")
		p.Status.StartTime, p.Status.Conditions[ready].LastTransitionTime = &earlier, earlier
		p.Status.Conditions[ready].LastProbeTime, p.Labels["at"] = metav1.Time{}, earlier.Format(time.RFC3339)
		p.Spec.ActiveDeadlineSeconds, p.Spec.OS = nil, nil
		return p
	}
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want changes
	}{
		"bookkeeping": {func(p *corev1.Pod) { p.ResourceVersion, p.ManagedFields, p.Kind = "x", nil, "" }, nil},
		"a label":     {func(p *corev1.Pod) { p.Labels["a.b/c"] = "" }, changes{{text: "metadata.labels[a.b/c]"}}},
		"two elements": {func(p *corev1.Pod) { p.Spec.Containers[0].Image, p.Spec.Containers[2].Image = "a", "b" },
			changes{{text: "spec.containers[*].image"}}},
		"a list's length": {func(p *corev1.Pod) { p.Spec.Containers = p.Spec.Containers[1:] },
			changes{{text: "spec.containers"}}},
		"a quantity": {func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("7") },
			changes{{text: "spec.containers[*].resources.requests.cpu"}}},
		"a pointer to zero": {func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = ptr.To[int64](0) },
			changes{{text: "spec.activeDeadlineSeconds"}}},
		"a struct that appears": {func(p *corev1.Pod) { p.Spec.OS = &corev1.PodOS{Name: "linux"} },
			changes{{text: "spec.os.name"}}},
		"a time that moves": {func(p *corev1.Pod) { p.Status.StartTime = ptr.To(metav1.Now()) },
			changes{{text: "status.startTime", form: compare.Stamp}}},
		"a time that goes": {func(p *corev1.Pod) { p.Status.StartTime = nil }, changes{{text: "status.startTime"}}},
		"a time in a string": {func(p *corev1.Pod) { p.Labels["at"] = time.Now().Format(time.RFC3339Nano) },
			changes{{text: "metadata.labels[at]", form: compare.Stamp}}},
		"a condition's timestamp": {func(p *corev1.Pod) { p.Status.Conditions[ready].LastTransitionTime = metav1.Now() },
			changes{{"status.conditions[*].lastTransitionTime", "Ready", true, compare.Stamp}}},
		"a condition's first timestamp": {func(p *corev1.Pod) { p.Status.Conditions[ready].LastProbeTime = metav1.Now() },
			changes{{"status.conditions[*].lastProbeTime", "Ready", true, compare.Value}}},
		"a condition's message": {func(p *corev1.Pod) { p.Status.Conditions[ready].Message = "new" },
			changes{{"status.conditions[*].message", "Ready", false, compare.Message}}},
		"another message": {func(p *corev1.Pod) { p.Status.Message = "new" }, changes{{text: "status.message"}}},
		"a condition that goes": {func(p *corev1.Pod) {
			p.Status.Conditions = slices.Delete(p.Status.Conditions, ready, ready+1)
		}, changes{{text: "status.conditions", condition: "Ready"}}},
		"the order of conditions": {func(p *corev1.Pod) { slices.Reverse(p.Status.Conditions) },
			changes{{"status.conditions", "", true, compare.Order}}},
	} {
		before, after := pod(), pod()
		c.edit(after)
		for _, pair := range [][2]runtime.Object{{before, after}, {after, before}, {loose(before), loose(after)}} {
			NewWithT(t).Expect(changesOf(t, pair[0], pair[1])).To(Equal(c.want), "%s, %T", name, pair[0])
		}
	}
}

func TestOnlyATimeThatMovesToThePresentRestamps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(1500 * time.Millisecond)
		began := time.Now()
		time.Sleep(10 * time.Second)
		stamps := func(times ...time.Time) runtime.Object {
			var list []any
			for _, at := range times {
				list = append(list, at.Format(time.RFC3339Nano))
			}
			return &unstructured.Unstructured{Object: map[string]any{"times": list}}
		}
		now, old := time.Now(), began.Add(-time.Hour)
		for name, c := range map[string]struct {
			first time.Time
			want  bool
		}{
			"now":                        {now, true},
			"the start of the reconcile": {began, true},
			"that start in seconds":      {began.Truncate(time.Second), true},
			"now, rounded up":            {now.Round(time.Second), true},
			"just before the start":      {began.Add(-100 * time.Millisecond), false},
			"a cursor in the past":       {old.Add(time.Minute), false},
			"a deadline in the future":   {now.Add(2 * time.Second), false},
		} {
			changes, _ := compare.Changes(stamps(old, old), stamps(c.first, now), 1)
			NewWithT(t).Expect(changes[0].Restamps(began)).To(Equal(c.want), name)
		}
	})
}

// A change that was overlooked could wait behind the repeats of the same update.
func TestChangesFindInAGoTypeWhatTheyFindInItsJSON(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 2)
	for range 200 {
		before, after := testapi.Pod("p"), testapi.Pod("p")
		filler.Fill(&after.Spec.Containers[1])
		filler.Fill(&after.Status.ContainerStatuses[0])
		typed := changesOf(t, before, after)
		for _, want := range changesOf(t, loose(before), loose(after)) {
			// JSON shows a zero value in a struct that has appeared, where the Go type shows only its other fields.
			parent := want.text[:strings.LastIndex(want.text, ".")]
			if !slices.ContainsFunc(typed, func(c change) bool {
				return strings.HasPrefix(want.text, c.text) || strings.HasPrefix(c.text, parent)
			}) {
				t.Fatalf("%s is not among %v", want.text, typed)
			}
		}
	}
}

func TestChangesDescendIntoRawJSON(t *testing.T) {
	revision := func(data string) runtime.Object {
		return &appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: []byte(data)}}
	}
	NewWithT(t).Expect(changesOf(t, revision(`{"a":1,"b":1}`), revision(`{"a":1,"b":2}`))).
		To(Equal([]change{{text: "data[b]"}}))
	NewWithT(t).Expect(changesOf(t, revision(`{"a":1}`), revision(`{ "a": 1 }`))).To(Equal([]change{{text: "data"}}))
}

func TestChangesStopAtTheirLimit(t *testing.T) {
	secret := &corev1.Secret{Data: map[string][]byte{"a": {1}, "b": {2}, "c": {3}}}
	changes, more := compare.Changes(&corev1.Secret{}, secret, 2)
	NewWithT(t).Expect(compare.Texts(changes)).To(Equal([]string{"data[a]", "data[b]"}))
	NewWithT(t).Expect(more).To(BeTrue())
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

// If only the heartbeat were listed, the first change of the rule would be taken for a repeat.
func TestAnInlinePointerThatAppearsAtTheRootIsAChange(t *testing.T) {
	NewWithT(t).Expect(changesOf(t, &inlinePolicy{}, &inlinePolicy{InlineRules: &InlineRules{"deny"}, Heartbeat: 1})).
		To(Equal([]change{{text: "rule"}, {text: "heartbeat"}}))
	_, more := compare.Changes(&inlinePolicy{}, &inlinePolicy{InlineRules: &InlineRules{}, Heartbeat: 1}, 32)
	NewWithT(t).Expect(more).To(BeTrue(), "an empty one has no path")
}
