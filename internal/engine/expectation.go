package engine

import (
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

const (
	// maxWait is how long after a write's reply its request waits for a cache.
	maxWait = 2 * time.Minute
	// shortWait replaces that if the cache may never show the write. A longer wait is logged.
	shortWait = 5 * time.Second
)

// cachedID identifies an object in one informer.
type cachedID struct {
	informer *intercept.Informer
	key      client.ObjectKey
}

// expectation is a write that one informer is still to show.
type expectation struct {
	id      cachedID
	request reconcile.Request
	turn    uint64 // when it was sent; see waits.turn
	replied time.Time
	unsure  bool // the informer may never show it
	holds   bool // its request is waiting for it

	uid types.UID
	// A write that stored the object has a version. Outside says that it left the object outside the cache's selectors.
	version string
	outside bool
	passed  bool // the last review found the informer past that version
	labels  map[string]string
	// Any other is a removal. That of a DeleteAllOf applies only to an object that its options select.
	removal removal
	all     *client.ListOptions
}

// expect makes the request wait until each informer of the write's kind shows the write.
func (c *Controller) expect(request reconcile.Request, w *written, turn uint64) {
	if w.outcome != stored && w.outcome != deleted {
		return
	}
	for _, informer := range c.informersOf(w.Write) {
		if !informer.Working() {
			continue
		}
		e := expectation{id: cachedID{informer, w.reply.Key}, request: request, turn: turn, replied: time.Now()}
		switch {
		case w.outcome == stored:
			e.id.key = client.ObjectKeyFromObject(w.reply.Object)
			selected, sure := informer.Selects(w.reply.Object)
			e.uid, e.version, e.outside = w.reply.Object.GetUID(), w.reply.Version, !selected
			e.labels = maps.Clone(w.reply.Object.GetLabels())
			e.unsure = !sure || object.OrderOf(e.version, "1") == object.Unordered
			c.waits.add(e)
		case w.All == nil:
			e.removal, e.unsure = w.removal, !informer.ShowsDeletions()
			// If a namespaced client filled in the namespace, the cache was read only afterwards.
			if e.uid = w.UID; w.before != nil && (w.Key.Namespace != "" || w.before.GetNamespace() == "") {
				e.uid = w.before.GetUID()
			}
			c.waits.add(e)
		default:
			e.removal, e.all = w.removal, w.All
			for _, obj := range w.doomed[informer] {
				e.id.key, e.uid = client.ObjectKeyFromObject(obj), obj.GetUID()
				// Only a namespaced client knows which namespace it has filled in.
				e.unsure = !informer.ShowsDeletions() || w.All.Namespace == "" && obj.GetNamespace() != ""
				c.waits.add(e)
			}
		}
	}
}

func (e *expectation) deadline() time.Time {
	if e.unsure {
		return e.replied.Add(shortWait)
	}
	return e.replied.Add(maxWait)
}

// reachedBy reports whether this is the version that the write stored, or a later one.
func (e *expectation) reachedBy(version string) bool {
	order := object.OrderOf(version, e.version)
	return e.version != "" && (order == object.Same || order == object.Newer)
}

// uncached returns the metadata of the objects that the options select, and whose writes the informer is still to show.
func (ws *waits) uncached(informer *intercept.Informer, all *client.ListOptions) (objects []client.Object) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for id, open := range ws.objects.All() {
		last := open[len(open)-1]
		obj := &metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{Namespace: id.key.Namespace, Name: id.key.Name, UID: last.uid, Labels: last.labels},
		}
		if id.informer == informer && last.version != "" && informer.Matches(obj, all) {
			objects = append(objects, obj)
		}
	}
	return objects
}

// metBy reports whether the cached object, which may be nil, shows the write. First is true if the informer shows all
// earlier writes to the object. Until then, an object that is absent or different may just be yet to arrive.
func (e *expectation) metBy(cached client.Object, first bool) bool {
	if e.version != "" {
		return e.reachedBy(object.Version(cached)) || first && e.outside && cached == nil
	}
	return first && (e.removal.shownIn(cached, e.uid) || e.all != nil && !e.id.informer.Matches(cached, e.all))
}
