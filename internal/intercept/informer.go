package intercept

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Informer is the state of one informer, shared by the controllers of a manager. In a cache with several namespaces, it
// stands for the informers of all of them.
type Informer struct {
	// Stalled is set when a wait for an event has timed out, and Slow when one has been logged. An event clears both.
	Stalled, Slow atomic.Bool

	cache *Cache // nil without Instrument
	key   object.InformerKey
	like  client.Object

	synced, removed atomic.Bool
	failing         atomic.Bool // its kind is forbidden or absent
	versionless     atomic.Bool // its transform strips resourceVersions

	parts     registry[toolscache.SharedIndexInformer]
	listeners registry[Listener]
	following sync.Once
}

// Listener is notified of an informer's changes. Its functions must not block, and may be nil.
type Listener struct {
	// Removed gets the context of the call to RemoveInformer.
	Removed func(context.Context)
	// Returned is called when the informer's kind is served again, after its CRD was removed.
	Returned func()
	// Stored is called when the cache has stored or deleted an object, however slow the informer's other handlers are.
	// Tombstone is true if a relist has found the object gone.
	Stored func(obj client.Object, deleted, tombstone bool)
}

// Informer returns the state of an informer that is running or about to start. If c is nil, the state is not shared.
func (c *Cache) Informer(key object.InformerKey) *Informer {
	if c == nil {
		return &Informer{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	all := c.informers[key.Kind.GroupKind()]
	if at := slices.IndexFunc(all, func(i *Informer) bool { return i.key == key }); at >= 0 {
		return all[at]
	}
	i := &Informer{cache: c, key: key, like: key.New(c.options.Scheme)}
	c.informers[key.Kind.GroupKind()] = append(slices.Clone(all), i)
	return i
}

// InformersOf returns the informers of a kind, in every form and API version. The receiver may be nil.
func (c *Cache) InformersOf(kind schema.GroupKind) []*Informer {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.informers[kind]
}

func (i *Informer) String() string { return i.key.Kind.GroupKind().String() }

// Removed reports whether the informer is gone. A read of its kind would start another, and wait for that to sync.
func (i *Informer) Removed() bool { return i.removed.Load() }

// MarkSynced is for a watch that has seen the first list. A user's NewCache may hide its informers otherwise.
func (i *Informer) MarkSynced() { i.synced.Store(true) }

// Readable reports whether the informer has its first list, and is still running.
func (i *Informer) Readable() bool {
	parts := i.parts.all()
	unsynced := func(part *toolscache.SharedIndexInformer) bool { return !(*part).HasSynced() }
	if !i.synced.Load() && len(parts) > 0 && !slices.ContainsFunc(parts, unsynced) {
		i.MarkSynced()
	}
	return i.synced.Load() && i.like != nil && !i.Removed() && (len(parts) == 0 || !(*parts[0]).IsStopped())
}

// Working reports whether the informer can show a write, although it may be stalled for now.
func (i *Informer) Working() bool { return !i.failing.Load() && !i.versionless.Load() && i.Readable() }

// Delivering reports whether the informer's events are worth waiting for.
func (i *Informer) Delivering() bool { return !i.Stalled.Load() && i.Working() }

// Peek returns the informer's own copy of an object, which must not be changed, or nil. It never waits.
func (i *Informer) Peek(key client.ObjectKey) client.Object {
	if key.Name == "" || !i.Readable() {
		return nil
	}
	obj := object.Cached(context.Background(), i.cache.Cache, i.like, key)
	if obj != nil && obj.GetResourceVersion() == "" {
		i.versionless.Store(true)
	}
	return obj
}

// PeekAll is Peek for the objects that these options are known to select.
func (i *Informer) PeekAll(o *client.ListOptions) (found []client.Object) {
	if !i.Readable() {
		return nil
	}
	list, err := object.EmptyList(i.like, i.cache.options.Scheme)
	if err != nil || i.cache.Cache.List(context.Background(), list, client.UnsafeDisableDeepCopy,
		&client.ListOptions{Namespace: o.Namespace, LabelSelector: o.LabelSelector}) != nil {
		return nil
	}
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		if obj := item.(client.Object); i.Matches(obj, o) {
			found = append(found, obj)
		}
		return nil
	})
	return found
}

// Matches reports whether these options are known to select obj.
func (i *Informer) Matches(obj client.Object, o *client.ListOptions) bool {
	matches, known := i.cache.matches(i.key.Kind, obj, o.FieldSelector)
	return matches && known && (o.Namespace == "" || obj.GetNamespace() == "" || obj.GetNamespace() == o.Namespace) &&
		firstSet(o.LabelSelector, labels.Everything()).Matches(labels.Set(obj.GetLabels()))
}

// ShowsDeletions is false if a transform or a user's NewCache may hide that an object is terminating.
func (i *Informer) ShowsDeletions() bool {
	return !i.cache.custom && i.cache.TransformOf(i.key.Kind) != OwnTransform
}

// Passed reports whether the informer has received everything up to this version. It stores that a moment later.
func (i *Informer) Passed(version string) bool {
	parts := i.parts.all()
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part *toolscache.SharedIndexInformer) bool {
		order := object.OrderOf((*part).LastSyncResourceVersion(), version)
		return order == object.Older || order == object.Unordered
	})
}

// Listen adds a listener for as long as ctx lasts. For Stored, the informer must be Readable.
func (i *Informer) Listen(ctx context.Context, l *Listener) {
	if i.listeners.add(ctx, l); l.Stored != nil {
		i.following.Do(i.follow)
	}
	if i.Removed() && l.Removed != nil {
		l.Removed(context.Background())
	}
}

// follow adds the library's own handler. Only the kinds that are written need one.
func (i *Informer) follow() {
	stored := func(event any, deleted bool) {
		tombstone, isTombstone := event.(toolscache.DeletedFinalStateUnknown)
		if isTombstone {
			event = tombstone.Obj
		}
		i.Stalled.Store(false)
		i.Slow.Store(false)
		for _, l := range i.listeners.all() {
			if obj, ok := event.(client.Object); ok && l.Stored != nil {
				l.Stored(obj, deleted, isTombstone)
			}
		}
	}
	informer, err := i.cache.Cache.GetInformer(context.Background(), object.Empty(i.like), cache.BlockUntilSynced(false))
	if err == nil {
		_, err = informer.AddEventHandlerWithResyncPeriod(toolscache.ResourceEventHandlerDetailedFuncs{
			AddFunc: func(obj any, replayed bool) {
				if !replayed {
					stored(obj, false)
				}
			},
			UpdateFunc: func(_, obj any) { stored(obj, false) }, DeleteFunc: func(obj any) { stored(obj, true) },
		}, 0)
	}
	if err != nil { // It is stopping.
		i.Stalled.Store(true)
	}
}

// RemoveInformer also tells the informer's listeners.
func (c *Cache) RemoveInformer(ctx context.Context, obj client.Object) error {
	if err := c.Cache.RemoveInformer(ctx, obj); err != nil {
		return err
	}
	kind, _ := object.Kind(obj, c.options.Scheme) // The cache has just worked it out too.
	i := c.Informer(object.InformerKey{Form: object.FormOf(obj), Kind: kind})
	c.mu.Lock()
	others := slices.Clone(c.informers[kind.GroupKind()])
	others = slices.DeleteFunc(others, func(other *Informer) bool { return other == i })
	if c.informers[kind.GroupKind()] = others; len(others) == 0 {
		delete(c.informers, kind.GroupKind())
	}
	c.mu.Unlock()
	i.removed.Store(true)
	for _, l := range i.listeners.all() {
		if l.Removed != nil {
			l.Removed(ctx)
		}
	}
	return nil
}
