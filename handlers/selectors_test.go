package handlers_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

func selectorOf(w *testapi.Widget) []*metav1.LabelSelector {
	return []*metav1.LabelSelector{w.Spec.Selector}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// The names overlap, so that keys and values can be mistaken for each other.
var labelKeys, labelValues = []string{"a", "ab", "a.b/c", "b"}, []string{"", "a", "b"}

func randomLabels(r *rand.Rand, most int) map[string]string {
	set := map[string]string{}
	for range r.IntN(most + 1) {
		set[pick(r, labelKeys...)] = pick(r, labelValues...)
	}
	return set
}

func randomSelector(r *rand.Rand) *metav1.LabelSelector {
	if r.IntN(20) == 0 {
		return nil
	}
	selector := &metav1.LabelSelector{MatchLabels: randomLabels(r, 2)}
	for range r.IntN(4) {
		e := metav1.LabelSelectorRequirement{Key: pick(r, labelKeys...), Operator: metav1.LabelSelectorOpExists}
		if values := r.IntN(4); values > 0 {
			e.Operator = pick(r, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn)
			for range values {
				e.Values = append(e.Values, pick(r, labelValues...))
			}
		} else if r.IntN(2) == 0 {
			e.Operator = metav1.LabelSelectorOpDoesNotExist
		}
		selector.MatchExpressions = append(selector.MatchExpressions, e)
	}
	return selector
}

func TestSelectorIndexAgreesWithPlainMatching(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 1))
	widgets, selectors := make([]client.Object, 300), map[string]labels.Selector{}
	for i := range widgets {
		w := &testapi.Widget{Spec: testapi.Spec{Selector: randomSelector(r)}}
		w.Namespace, w.Name = pick(r, "x", "y", ""), fmt.Sprint("widget-", i)
		selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
		if err != nil {
			t.Fatal(err)
		}
		widgets[i], selectors[w.Name] = w, selector
	}
	mgr := testcache.New(t, manager.Options{}, widgets...)
	index, err := handlers.NewIndex(mgr, &testapi.Widget{}, handlers.BySelector(selectorOf))
	if err != nil {
		t.Fatal(err)
	}
	mgr.Run(t)
	for range 300 {
		target := &corev1.Secret{}
		target.Namespace, target.Name, target.Labels = pick(r, "x", "y", ""), "s", randomLabels(r, 6)
		var got, want []string
		for _, w := range widgets {
			near := w.GetNamespace() == "" || target.Namespace == "" || w.GetNamespace() == target.Namespace
			if near && selectors[w.GetName()].Matches(labels.Set(target.Labels)) {
				want = append(want, w.GetName())
			}
		}
		found, err := index.Referrers(t.Context(), target)
		for _, w := range found {
			got = append(got, w.Name)
		}
		slices.Sort(got)
		if slices.Sort(want); err != nil || !slices.Equal(got, want) {
			t.Fatalf("labels %v in %q: found %v, want %v: %v", target.Labels, target.Namespace, got, want, err)
		}
	}
}
