package tracking

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

func TestAnEventExaminesOnlyTheListsThatItMayMatch(t *testing.T) {
	for _, form := range []string{"app=%s", "app in (%s,canary)", "owner.example/%s"} {
		g, tracker := NewWithT(t), &Tracker{}
		kind := tracker.NewKind(Route{Informer: object.InformerKey{
			Form: object.MetadataOnly, Kind: corev1.SchemeGroupVersion.WithKind("Secret"),
		}})
		kind.SetNamespaced(true)
		for i := range 100 {
			name := fmt.Sprint("w", i)
			selector, err := labels.Parse(fmt.Sprintf(form, name))
			g.Expect(err).NotTo(HaveOccurred())
			run := tracker.Begin(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
			run.Record(t.Context(), kind, intercept.Read{
				IsList: true, List: []client.ListOption{client.MatchingLabelsSelector{Selector: selector}},
			})
			run.End(true)
		}
		examined := func(set labels.Set) []reader {
			obj := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Labels: set}}
			return kind.readersOf(client.ObjectKey{Name: "s"}, []client.Object{obj})
		}
		g.Expect(examined(labels.Set{"app": "unrelated"})).To(BeEmpty(), form)
		g.Expect(examined(labels.Set{"app": "w70", "owner.example/w70": ""})).NotTo(BeEmpty(), form)
	}
}
