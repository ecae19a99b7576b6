package settle

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// NewInformerFunc is the type of the cache's NewInformer option.
type NewInformerFunc = func(
	cache.ListerWatcher, runtime.Object, time.Duration, cache.Indexers,
) cache.SharedIndexInformer

// informer knows what a shared informer has received, and how far each of its handlers has got.
type informer struct {
	cache.SharedIndexInformer
	tracker *Tracker
	standIn bool
	gvk     schema.GroupVersionKind
	kind    string                         // without its group, since two groups may serve one store (Event)
	source  cache.ListerWatcherWithContext // carries the cache's namespace and selectors

	receiving sync.Mutex // keeps events out while a handler joins; taken before the tracker's lock

	selectors metav1.ListOptions // of its last list; the user's own NewInformer may add any sort of selector
	received  contents           // the objects as of position
	position  revision           // every event up to here has been received
	proven    revision           // no event lies between position and here
	listedAt  revision
	lastEvent revision
	news      uint64 // rises with each answer from the API server
	excusedAt uint64 // the news of a refusal that no longer holds
	watching  bool
	lastErr   error
	stopped   bool
	handlers  []*handler
}

// newInformers wraps newInformer, which may be nil, so that every informer it makes is tracked.
func (t *Tracker) newInformers(scheme *runtime.Scheme, newInformer NewInformerFunc, standIn bool) NewInformerFunc {
	if newInformer == nil {
		newInformer = cache.NewSharedIndexInformer
	}
	return func(
		lw cache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers cache.Indexers,
	) cache.SharedIndexInformer {
		gvk, _ := apiutil.GVKForObject(obj, scheme) // without a kind the proof is only slower
		i := &informer{tracker: t, gvk: gvk, kind: gvk.Kind, standIn: standIn, source: cache.ToListerWatcherWithContext(lw)}
		i.SharedIndexInformer = newInformer(newFeed(i), obj, resync, indexers)
		// The store is written before any handler is told, so an empty handler stands for it.
		if _, err := i.AddEventHandler(cache.ResourceEventHandlerFuncs{}); err != nil {
			utilruntime.HandleError(err)
		}
		t.notify(func() { t.informers = append(t.informers, i) })
		return i
	}
}

func (i *informer) Run(stop <-chan struct{}) { i.RunWithContext(wait.ContextForChannel(stop)) }

func (i *informer) RunWithContext(ctx context.Context) {
	defer i.tracker.notify(func() {
		i.stopped = true
		i.tracker.informers = without(i.tracker.informers, i)
	})
	i.SharedIndexInformer.RunWithContext(ctx)
}

// busyReason counts an informer with no open watch as busy: its next list replays every object.
func (i *informer) busyReason() string {
	switch {
	case i.watching || i.kindIsGone():
		return ""
	case i.lastErr != nil:
		return fmt.Sprintf("the %s informer cannot list and watch (%v)", i.kind, i.lastErr)
	default:
		return fmt.Sprintf("the %s informer is not watching yet", i.kind)
	}
}
