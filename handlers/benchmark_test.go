package handlers_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/internal/testing/testcache"
)

type counter struct {
	enqueue.Queue
	added int
}

func (c *counter) Add(reconcile.Request) { c.added++ }

// lookUp returns one event's handling among count Widgets, ten of which refer to the event's Secret.
func lookUp(b *testing.B, count int, ref handlers.Reference) (*testcache.Manager, func()) {
	widgets := make([]client.Object, count)
	for i := range widgets {
		name := fmt.Sprint("secret-", i/10)
		widgets[i] = &testapi.Widget{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: fmt.Sprint("widget-", i),
				Labels: map[string]string{"app": "shop", "tier": "web"}, Annotations: map[string]string{"owner": "blue"},
			},
			Spec: testapi.Spec{
				SecretName: name,
				Selector:   &metav1.LabelSelector{MatchLabels: map[string]string{"app": "shop", "name": name}},
			},
			Status: testapi.Status{Conditions: []metav1.Condition{{Type: "Ready", Status: "True"}}},
		}
	}
	mgr := testcache.New(b, manager.Options{}, widgets...)
	h, err := handlers.EnqueueForReferencing(mgr, &testapi.Widget{}, ref)
	if err != nil {
		b.Fatal(err)
	}
	mgr.Run(b)
	e := event.CreateEvent{Object: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "secret-7", Labels: map[string]string{"app": "shop", "name": "secret-7"},
	}}}
	return mgr, func() {
		var q counter
		if h.Create(b.Context(), e, &q); q.added != 10 {
			b.Fatalf("found %d referrers, want 10", q.added)
		}
	}
}

func BenchmarkFindTenReferrers(b *testing.B) {
	_, small := lookUp(b, 1_000, handlers.ByPath("spec.secretName"))
	mgr, large := lookUp(b, 10_000, handlers.ByPath("spec.secretName"))
	ns := testcache.Race(b, small, large, func() {
		var list testapi.WidgetList
		err, found := mgr.GetClient().List(b.Context(), &list, client.InNamespace("shop")), 0
		for i := range list.Items {
			if list.Items[i].Spec.SecretName == "secret-7" {
				found++
			}
		}
		if err != nil || found != 10 {
			b.Fatalf("found %d referrers, want 10: %v", found, err)
		}
	})
	b.ReportMetric(ns[1], "ns/look-up")
	b.ReportMetric(ns[2]/ns[1], "x-faster-than-listing")
	b.ReportMetric(ns[1]/ns[0], "x-cost-among-1000")
}

func BenchmarkFindTenSelectors(b *testing.B) {
	_, small := lookUp(b, 1_000, handlers.BySelector(selectorOf))
	_, large := lookUp(b, 10_000, handlers.BySelector(selectorOf))
	ns := testcache.Race(b, small, large)
	b.ReportMetric(ns[1], "ns/look-up")
	b.ReportMetric(ns[1]/ns[0], "x-cost-among-1000")
}
