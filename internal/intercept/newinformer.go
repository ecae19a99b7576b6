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
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/quietwatch/quietwatch/internal/object"
)

type newInformerFunc = func(
	toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers,
) toolscache.SharedIndexInformer

// registering wraps newInformer, which may be nil, so that the Cache knows each informer and the answers that it gets.
// Only an informer's own requests show that its CRD was removed and installed again. A kind without objects sends no
// events, and polling discovery would make an idle operator send requests.
func (c *Cache) registering(newInformer newInformerFunc) newInformerFunc {
	if newInformer == nil {
		newInformer = toolscache.NewSharedIndexInformer
	}
	return func(
		lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		kind, _ := apiutil.GVKForObject(obj, c.options.Scheme)
		i := c.Informer(object.InformerKey{Form: object.FormOf(obj), Kind: kind})
		source := toolscache.ToListerWatcherWithContext(lw)
		var absent atomic.Bool
		note := func(err error) {
			if apierrors.IsNotFound(err) {
				absent.Store(true)
			} else if err == nil && absent.Swap(false) {
				i.returned()
			}
		}
		// A user's NewInformer may rely on this type, which controller-runtime passes.
		part := newInformer(&toolscache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				list, err := source.ListWithContext(ctx, opts)
				if note(err); isLasting(err) {
					i.failing.Store(true)
				}
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
				w, err := source.WatchWithContext(ctx, opts)
				if note(err); err == nil || isLasting(err) {
					i.failing.Store(err != nil)
				}
				return w, err
			},
		}, obj, resync, indexers)
		i.parts.add(context.Background(), &part)
		return part
	}
}

func isLasting(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

func (i *Informer) returned() {
	for _, l := range i.listeners.all() {
		if l.Returned != nil {
			l.Returned()
		}
	}
}
