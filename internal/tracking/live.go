package tracking

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// RecheckAfter is how long the metadata watch has to deliver an object that a live read has already seen.
const RecheckAfter = 10 * time.Second

// Warning returns the message to log for a live read, if the watch will not see all changes to what it read.
func (k *Kind) Warning(read intercept.Read) string {
	if k.covers(read) {
		return ""
	}
	return k.tracker.warnOnce(k.gvk.GroupKind(), "a read from the API server goes beyond the cache's namespaces or "+
		"selectors. The metadata watch has the same limits, so a change outside them will not wake this controller. "+
		"Widen the cache for the kind")
}

func (t *Tracker) warnOnce(kind schema.GroupKind, text string) string {
	if _, warned := t.warned.LoadOrStore(kind, true); warned {
		return ""
	}
	return "Warning: " + text + ", or read with reads.Untracked to silence this warning. This is logged once per kind"
}

// covers reports whether the kind's informer has every object that the read could find.
func (k *Kind) covers(read intercept.Read) bool {
	namespace := read.Key.Namespace
	if read.IsList {
		namespace = (&client.ListOptions{}).ApplyOptions(read.List).Namespace
	}
	return k.tracker.cache.Covers(k.gvk, namespace, k.namespaced.Load())
}

// CompareLive compares the result of a live read with the metadata informer. A relist may skip the versions that the
// read saw, and then no event shows what the request acted on. So the request must be reconciled again if an object has
// changed since the read. If the informer lacks an object, it must be reconciled after RecheckAfter, because that
// object may be deleted without any event.
func (r *Run) CompareLive(ctx context.Context, kind *Kind, read intercept.Read) (changed, lacking bool) {
	check := func(item runtime.Object) error {
		obj := item.(client.Object)
		key := client.ObjectKeyFromObject(obj)
		switch first := object.Version(kind.cached(ctx, key)); {
		case !r.tracker.cache.Selects(kind.gvk, obj, kind.namespaced.Load()):
		case first == "":
			lacking = true
		case read.IsList && first != obj.GetResourceVersion() && !kind.isOwn(key, *r.request):
			// The next event may show it outside the list both before and after, so any event of it must wake.
			r.tracker.mu.Lock()
			r.depend(&kind.objects, key, nil)
			r.tracker.mu.Unlock()
			now := object.Version(kind.cached(ctx, key))
			changed = changed || now != first || object.OrderOf(now, obj.GetResourceVersion()) == object.Newer
		}
		return nil
	}
	if read.IsList {
		_ = meta.EachListItem(read.Into, check)
	} else {
		_ = check(read.Into)
	}
	return changed, lacking
}
