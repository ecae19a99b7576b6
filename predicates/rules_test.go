package predicates_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/predicates"
)

// The plain cases are the tables of docs/predicates.md, which manual_test.go runs.

func TestGeneration(t *testing.T) {
	for _, rule := range []Change{GenerationChanged(), DesiredStateChanged()} {
		hold(t, wholeForms, []verdict{
			{"a step with nothing to see", rule, on(step), wakes},
			{"a step back", rule, on(heartbeat, func(w *widget) { w.Generation-- }), wakes},
			{"a step with status alone", rule, on(step, heartbeat), sleeps},
			{"a step with status noise alone", rule, on(step, restamp), sleeps},
			{"two steps with status alone", rule, on(step, step, heartbeat), wakes},
			{"a step with status and spec", rule, on(step, heartbeat, resize), wakes},
			{"a step with status and an annotation", rule, on(step, heartbeat, annotate), wakes},
			{"content under the same resourceVersion", rule, on(resync, resize), wakes},
			{"status under the same resourceVersion", rule, on(resync, heartbeat), sleeps},
		})
	}
	hold(t, wholeForms, []verdict{
		{"noise that moved the generation", AnythingChanged(), on(step, restamp), sleeps},
		{"a step with nothing to see", AnythingChanged(), on(step), wakes},
	})
}

func TestAStatusThatIsFirstSetOrStaysEmptyIsNoReset(t *testing.T) {
	set, empty := edited(wipeStatus)
	_, stillEmpty := edited(wipeStatus, func(w *widget) { w.ResourceVersion = "3" })
	for name, as := range wholeForms {
		if rule := DesiredStateChanged(); passes(rule, as(empty), as(set)) || passes(rule, as(empty), as(stillEmpty)) {
			t.Errorf("%s: woke", name)
		}
	}
}

func TestKindsWithNoGenerationToTrust(t *testing.T) {
	first := metav1.ObjectMeta{ResourceVersion: "1"}
	second := metav1.ObjectMeta{ResourceVersion: "2"}
	class := func(meta metav1.ObjectMeta, description string) client.Object {
		meta.Generation = 1
		kind := metav1.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"}
		return &schedulingv1.PriorityClass{TypeMeta: kind, ObjectMeta: meta, Description: description}
	}
	for _, pair := range [][2]client.Object{
		{&corev1.ConfigMap{ObjectMeta: first}, &corev1.ConfigMap{ObjectMeta: second, Data: map[string]string{"a": ""}}},
		{&corev1.Secret{ObjectMeta: first}, &corev1.Secret{ObjectMeta: second, Data: map[string][]byte{"a": {1}}}},
		{class(first, "old"), class(second, "new")},
	} {
		for name, as := range allForms {
			for _, rule := range []Change{GenerationChanged(), DesiredStateChanged(), AnythingChanged()} {
				if !passes(rule, as(pair[0]), as(pair[1])) {
					t.Errorf("%s dropped an edit of a %s %T", rule, name, pair[0])
				}
			}
		}
	}
}

func TestConditionChanged(t *testing.T) {
	add := func(w *widget) {
		w.Status.Conditions = append([]metav1.Condition{{Type: "New"}}, w.Status.Conditions...)
	}
	drop := func(w *widget) { w.Status.Conditions = w.Status.Conditions[1:] }
	reword := func(w *widget) { w.Status.Conditions[0].Message = "why" }
	hold(t, wholeForms, []verdict{
		{"it comes", ConditionChanged("New"), on(add), wakes},
		{"it goes", ConditionChanged("Ready"), on(drop), wakes},
		{"its message differs", ConditionChanged("Ready"), on(reword), wakes},
		{"it differs and moves", ConditionChanged("Ready"), on(unready, reorder), wakes},
		{"it is typed loosely", ConditionChanged(" ready "), on(unready), wakes},
		{"it is one of several", ConditionChanged("Synced", "Ready"), on(unready), wakes},
		{"none is named", ConditionChanged(), on(add), wakes},
		{"another comes", ConditionChanged("Ready"), on(add), sleeps},
		{"another goes", ConditionChanged("Synced"), on(drop), sleeps},
		{"another differs", ConditionChanged("Synced"), on(unready, reorder), sleeps},
		{"all others go", ConditionChanged("New"), on(wipeStatus), sleeps},
	})
}

func TestKeys(t *testing.T) {
	flags := func(keys ...string) Change { return FeatureFlagChanged(flagsOf, keys...) }
	remove := func(w *widget) { delete(w.Spec.Flags, "dns.cache") }
	hold(t, map[string]form{"typed": typed}, []verdict{
		{"changed", flags("proxy"), on(flag("proxy", "off")), wakes},
		{"set to empty", flags("proxy"), on(flag("proxy", "")), wakes},
		{"added empty", flags("new"), on(flag("new", "")), wakes},
		{"removed", flags("dns.cache"), on(remove), wakes},
		{"all removed", flags("proxy"), on(func(w *widget) { w.Spec.Flags = nil }), wakes},
		{"changed under a prefix", flags("dns.*"), on(flag("dns.cache", "off")), wakes},
		{"added under a prefix", flags("dns.*"), on(flag("dns.new", "")), wakes},
		{"removed under a prefix", flags("proxy", "dns.*"), on(remove), wakes},
		{"typed with spaces", flags(" proxy "), on(flag("proxy", "off")), wakes},
		{"none named", flags(), on(flag("new", "on")), wakes},
		{"none named, none changed", flags(), on(resize), sleeps},
		{"another flag", flags("proxy"), on(remove), sleeps},
		{"outside the prefix", flags("dns.*"), on(flag("dnssec", "on")), sleeps},
		{"an exact key is no prefix", flags("dns"), on(remove), sleeps},
	})
	hold(t, allForms, []verdict{
		{"a label added empty", LabelChanged("new"), on(func(w *widget) { w.Labels["new"] = "" }), wakes},
		{"all labels removed", LabelChanged("tier"), on(func(w *widget) { w.Labels = nil }), wakes},
		{"another label", LabelChanged("app"), on(relabel), sleeps},
		{"an annotation under a prefix", AnnotationChanged("example.com/*"), on(annotate), wakes},
		{"another annotation", AnnotationChanged("example.org/*"), on(annotate), sleeps},
	})
}

func TestFieldsAndPaths(t *testing.T) {
	rename := func(w *widget) { w.Spec.Refs[1].Name = "three" }
	grow := func(w *widget) { w.Spec.Refs = append(w.Spec.Refs, testapi.Ref{Name: "three"}) }
	point := func(w *widget) { w.Spec.Ref = &testapi.Ref{Name: "one"} }
	names := FieldChanged(func(w *widget) []string { return w.Spec.SecretNames })
	hold(t, map[string]form{"typed": typed}, []verdict{
		{"nil becomes empty", names, on(func(w *widget) { w.Spec.SecretNames = []string{} }), sleeps},
		{"nil gains an element", names, on(func(w *widget) { w.Spec.SecretNames = []string{""} }), wakes},
	})
	hold(t, allForms, []verdict{
		{"a function of any object", FieldChanged(client.Object.GetLabels), on(relabel), wakes},
		{"a key", PathChanged("metadata.annotations[example.com/note]"), on(annotate), wakes},
		{"another key", PathChanged("metadata.annotations[example.com/other]"), on(annotate), sleeps},
	})
	hold(t, wholeForms, []verdict{
		{"below the path", PathChanged("spec"), on(rename), wakes},
		{"in an element", PathChanged("spec.refs[*].name"), on(rename), wakes},
		{"in a new element", PathChanged("spec.refs[*].name"), on(grow), wakes},
		{"with a new parent", PathChanged("spec.ref.name"), on(point), wakes},
		{"one of several", PathChanged("spec.value", "spec.size"), on(resize), wakes},
		{"noise, asked for", PathChanged("status.conditions"), on(restamp), wakes},
		{"beside it in an element", PathChanged("spec.refs[*].kind"), on(rename), sleeps},
		{"a new element without it", PathChanged("spec.refs[*].kind"), on(grow), sleeps},
		{"a new parent without it", PathChanged("spec.ref.kind"), on(point), sleeps},
	})
}

func TestAnyOf(t *testing.T) {
	hold(t, wholeForms, []verdict{
		{"the first", AnyOf(LabelChanged(), StatusChanged()), on(relabel), wakes},
		{"the second", AnyOf(LabelChanged(), ptr.To(StatusChanged())), on(heartbeat), wakes},
		{"neither", AnyOf(LabelChanged(), StatusChanged()), on(resize), sleeps},
		{"an upstream predicate", AnyOf(predicate.LabelChangedPredicate{}), on(relabel), wakes},
		{"not an upstream predicate", AnyOf(predicate.LabelChangedPredicate{}), on(resize), sleeps},
	})
}

func TestIgnoring(t *testing.T) {
	const note = "metadata.annotations[example.com/note]"
	size, finalizers := DesiredStateChanged().Ignoring("spec.size"), AnythingChanged().Ignoring("metadata.finalizers")
	another := func(w *widget) { w.Annotations["other"] = "x" }
	hold(t, wholeForms, []verdict{
		{"the path and its step", size, on(resize, step), sleeps},
		{"the path and another", size, on(resize, revalue, step), wakes},
		{"the path and a label", size, on(resize, relabel, step), wakes},
		{"the path and a reset", size, on(resize, wipeStatus, step), wakes},
		{"the path and two steps", size, on(resize, step, step), wakes},
		{"a step that it did not cause", size, on(step), wakes},
		{"twice", size.Ignoring("spec.value"), on(resize, revalue, step), sleeps},
		{"a key and its step", GenerationChanged().Ignoring(note), on(annotate, step), sleeps},
		{"a step that another key may explain", GenerationChanged().Ignoring(note), on(annotate, another, step), wakes},
		{"part of status", StatusChanged().Ignoring("status.heartbeat"), on(heartbeat, step), sleeps},
		{"the rest of status", StatusChanged().Ignoring("status.heartbeat"), on(heartbeat, unready), wakes},
		{"in each element", AnythingChanged().Ignoring("status.conditions[*].status"), on(unready), sleeps},
		{"for an upstream predicate", AnyOf(predicate.GenerationChangedPredicate{}).Ignoring("spec.size"),
			on(resize, step), sleeps},
		{"finalizers, exactly", finalizers, on(finalize), sleeps},
		{"finalizers as deletion begins", finalizers, on(finalize, terminate), wakes},
		{"finalizers, by each element", AnythingChanged().Ignoring("metadata.finalizers[*]"), on(finalize), wakes},
	})
	hold(t, map[string]form{"metadata-only": metadataOnly}, []verdict{
		{"a key", DesiredStateChanged().Ignoring(note), on(annotate), sleeps},
		{"a key, with a step it cannot explain", DesiredStateChanged().Ignoring(note), on(annotate, step), wakes},
		{"a path it cannot see", size, on(resize, step), wakes},
		{"the only sign of content", GenerationChanged().Ignoring("metadata"), on(resize, step), wakes},
	})
}
