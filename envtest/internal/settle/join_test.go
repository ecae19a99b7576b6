package settle

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// lagging is an informer whose goroutines are slow to be scheduled: the one that stores an event, and those that
// call the handlers added once it has synced.
type lagging struct{ cache.SharedIndexInformer }

func newLagging(
	lw cache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers cache.Indexers,
) cache.SharedIndexInformer {
	source := cache.ToListerWatcherWithContext(lw)
	return lagging{cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: source.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			w, err := source.WatchWithContext(ctx, opts)
			if err != nil {
				return nil, err
			}
			return watch.Filter(w, func(event watch.Event) (watch.Event, bool) {
				time.Sleep(time.Second)
				return event, true
			}), nil
		},
	}, obj, resync, indexers)}
}

func (l lagging) AddEventHandlerWithOptions(
	h cache.ResourceEventHandler, opts cache.HandlerOptions,
) (cache.ResourceEventHandlerRegistration, error) {
	if l.HasSynced() {
		h = cache.FilteringResourceEventHandler{Handler: h, FilterFunc: func(any) bool {
			time.Sleep(time.Minute)
			return true
		}}
	}
	return l.SharedIndexInformer.AddEventHandlerWithOptions(h, opts)
}

// An object that came and went leaves no trace in what a handler has handled, so only revisions show the debt.
func TestNewHandlerOwesEventsThatWereReceivedButNotStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, tracker, events := NewWithT(t), NewTracker(), watch.NewFake()
		var now atomic.Value
		now.Store("1")
		i := tracker.newInformers(runtime.NewScheme(), newLagging, false)(&cache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: now.Load().(string)}}, nil
			},
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return events, nil },
		}, &metav1.PartialObjectMetadata{}, 0, cache.Indexers{})
		go i.RunWithContext(t.Context())
		defer time.Sleep(time.Hour) // A bubble's clock stops with its test, and no goroutine may be left asleep.
		g.Expect(tracker.Settle(t.Context())).To(Succeed())

		events.Add(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "brief", ResourceVersion: "2"}})
		events.Delete(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "brief", ResourceVersion: "3"}})
		now.Store("3")
		synctest.Wait()
		var calls atomic.Int64
		count := func(any) { calls.Add(1) }
		g.Expect(i.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: count, DeleteFunc: count})).NotTo(BeNil())

		g.Expect(tracker.Settle(t.Context())).To(Succeed())
		whenSettled := calls.Load()
		time.Sleep(time.Hour)
		g.Expect(calls.Load()).To(Equal(whenSettled), "the handler was called after Settle had returned")
	})
}
