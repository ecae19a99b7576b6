package settle

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Between two events a handler is idle for too short a time to catch on a real server.
func TestHandlerOwesEachObjectOfEachList(t *testing.T) {
	g := NewWithT(t)
	list := &metav1.PartialObjectMetadataList{
		ListMeta: metav1.ListMeta{ResourceVersion: "9"},
		Items: []metav1.PartialObjectMetadata{
			{ObjectMeta: metav1.ObjectMeta{Name: "newest", ResourceVersion: "9"}},
			{ObjectMeta: metav1.ObjectMeta{Name: "older", ResourceVersion: "5"}},
		},
	}
	h := &handler{inner: cache.ResourceEventHandlerFuncs{}, tracker: NewTracker(), handled: contents{}}
	i := &informer{tracker: h.tracker, handlers: []*handler{h}, source: &cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) { return list, nil },
	}}

	for range 2 {
		g.Expect(newFeed(i).list(t.Context(), metav1.ListOptions{})).To(BeIdenticalTo(list))
		for _, obj := range list.Items {
			g.Expect(i.slowHandler(9)).NotTo(BeEmpty())
			h.OnUpdate(&obj, &obj)
		}
		g.Expect(i.slowHandler(9)).To(BeEmpty())
	}
}
