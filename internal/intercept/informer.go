package intercept

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Informer is the state of one informer, shared by the controllers of a manager.
type Informer struct {
	// Stalled is set when a wait for an event has timed out, and cleared by the next event.
	Stalled   atomic.Bool
	removed   atomic.Bool
	listeners registry[Listener]
}

// Listener is notified of changes that an informer's event handlers do not see. Its functions must not block.
type Listener struct {
	// Removed gets the context of the call to RemoveInformer.
	Removed func(context.Context)
	// Returned is called when the informer's kind is served again, after its CRD was removed.
	Returned func()
}

// Informer returns the state of an informer that is running or about to start. If c is nil, the state is not shared.
func (c *Cache) Informer(key object.InformerKey) *Informer {
	if c == nil {
		return &Informer{}
	}
	i, _ := c.informers.LoadOrStore(key, &Informer{})
	return i.(*Informer)
}

// Removed reports whether the informer is gone. A read of its kind would start another, and wait for that to sync.
func (i *Informer) Removed() bool { return i.removed.Load() }

// Listen adds a listener for as long as ctx lasts.
func (i *Informer) Listen(ctx context.Context, l *Listener) {
	i.listeners.add(ctx, l)
	if i.Removed() {
		l.Removed(context.Background())
	}
}

// RemoveInformer also tells the informer's listeners.
func (c *Cache) RemoveInformer(ctx context.Context, obj client.Object) error {
	if err := c.Cache.RemoveInformer(ctx, obj); err != nil {
		return err
	}
	kind, _ := object.Kind(obj, c.options.Scheme) // The cache has just worked it out too.
	if known, ok := c.informers.LoadAndDelete(object.InformerKey{Form: object.FormOf(obj), Kind: kind}); ok {
		i := known.(*Informer)
		i.removed.Store(true)
		for _, l := range i.listeners.all() {
			l.Removed(ctx)
		}
	}
	return nil
}

type newInformerFunc = func(
	toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers,
) toolscache.SharedIndexInformer

// noticingAbsence wraps newInformer, which may be nil. Only an informer's own requests show that its CRD was removed
// and installed again. A kind without objects sends no events, and polling discovery would make an idle operator send
// requests.
func (c *Cache) noticingAbsence(scheme *runtime.Scheme, newInformer newInformerFunc) newInformerFunc {
	if newInformer == nil {
		newInformer = toolscache.NewSharedIndexInformer
	}
	return func(
		lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		kind, _ := apiutil.GVKForObject(obj, scheme)
		key, source := object.InformerKey{Form: object.FormOf(obj), Kind: kind}, toolscache.ToListerWatcherWithContext(lw)
		var absent atomic.Bool
		note := func(err error) {
			if apierrors.IsNotFound(err) {
				absent.Store(true)
			} else if err == nil && absent.Swap(false) {
				c.returned(key)
			}
		}
		return newInformer(toolscache.ToListWatcherWithWatchListSemantics(&toolscache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				list, err := source.ListWithContext(ctx, opts)
				note(err)
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
				w, err := source.WatchWithContext(ctx, opts)
				note(err)
				return w, err
			},
		}, lw), obj, resync, indexers)
	}
}

func (c *Cache) returned(key object.InformerKey) {
	if known, ok := c.informers.Load(key); ok {
		for _, l := range known.(*Informer).listeners.all() {
			l.Returned()
		}
	}
}
