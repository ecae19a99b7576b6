package tracking

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// RecheckAfter is how long the metadata watch has to bring an object that a live read has seen already.
const RecheckAfter = 10 * time.Second

// Warning returns what to log of a read that went to the API server, if no watch will hear of changes to what it
// read. It does so once for each kind. Kind is nil unless the route is live.
func (t *Tracker) Warning(route Route, kind *Kind, read intercept.Read) string {
	var text string
	switch {
	case !route.Live:
		text = "a read went past the manager's cache, so a change of its object will not wake this " +
			"controller. Name the kind in reads.ViaMetadata"
	case !kind.covers(read):
		text = "a ViaMetadata read reaches past the cache's namespaces or selectors, which the metadata " +
			"watch shares, so a change out there will not wake this controller. Widen the cache for the kind"
	default:
		return ""
	}
	if _, warned := t.warned.LoadOrStore(route.Informer.Kind.GroupKind(), true); warned {
		return ""
	}
	return "Warning: " + text + ", or read with reads.Untracked to silence this. Logged once for the kind"
}

// covers reports whether the kind's informer has every object that the read could find.
func (k *Kind) covers(read intercept.Read) bool {
	namespace := read.Key.Namespace
	if read.IsList {
		namespace = (&client.ListOptions{}).ApplyOptions(read.List).Namespace
	}
	return k.tracker.cache.Covers(k.gvk, namespace, k.namespaced.Load())
}

// CompareLive compares what a live read found with the metadata informer. A relist may skip the versions that the
// read saw, and then no event shows what the request acted on. So the request must run again if an object has
// changed since the read, and after RecheckAfter if the informer lacks one: that may go again without any event.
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
