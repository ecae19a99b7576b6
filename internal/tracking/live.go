package tracking

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// recheckAfter is how long the metadata watch has to bring an object that a live read has seen already.
const recheckAfter = 10 * time.Second

// Answered implements intercept.ReadObserver.
func (r *Run) Answered(ctx context.Context, read intercept.Read, cached, found bool) {
	t := r.tracker
	if cached && len(t.live) == 0 {
		return
	}
	route := t.route(read)
	if route == nil || cached && !route.live || r.exempt(mode(ctx), route.kind, read) {
		return
	}
	kind, namespace := route.kind, read.Key.Namespace
	if read.IsList {
		namespace = (&client.ListOptions{}).ApplyOptions(read.List).Namespace
	}
	switch {
	case !route.live:
		t.warnOnce(kind, "a read went past the manager's cache, so a change of its object will not wake this "+
			"controller. Name the kind in reads.ViaMetadata")
	case !t.cache.Covers(kind.gvk, namespace, kind.namespaced.Load()):
		t.warnOnce(kind, "a ViaMetadata read reaches past the cache's namespaces or selectors, which the metadata "+
			"watch shares, so a change out there will not wake this controller. Widen the cache for the kind")
	case found && kind.lacksAny(ctx, read):
		// The object's arrival will wake the request sooner. But if it goes again while the watch is cut, a relist
		// has nothing to report.
		kind.Requeue(*r.request, recheckAfter)
	}
}

func (t *Tracker) warnOnce(kind *Kind, text string) {
	if _, warned := t.warned.LoadOrStore(kind.gvk.GroupKind(), true); !warned {
		t.Log.Info("Warning: "+text+", or read with reads.Untracked to silence this. Logged once for the kind",
			"kind", kind.gvk.GroupKind().String())
	}
}

// lacksAny reports whether the informer has yet to hear of an object that was read.
func (k *Kind) lacksAny(ctx context.Context, read intercept.Read) (lacks bool) {
	check := func(item runtime.Object) error {
		key := client.ObjectKeyFromObject(item.(client.Object))
		err := k.tracker.cache.Cache.Get(ctx, key, object.Metadata(k.gvk), client.UnsafeDisableDeepCopy)
		lacks = lacks || apierrors.IsNotFound(err)
		return nil
	}
	if read.IsList {
		_ = meta.EachListItem(read.Into, check)
	} else {
		_ = check(read.Into)
	}
	return lacks
}
