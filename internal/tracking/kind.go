package tracking

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/recovery"
)

// Kind holds the dependencies on one informer's objects.
type Kind struct {
	// Object is an empty object of the informer's type.
	Object client.Object
	// Live says that the read which started its watch went to the API server.
	Live bool

	tracker *Tracker
	gvk     schema.GroupVersionKind

	namespaced atomic.Bool // false if unknown
	panics     recovery.Guard

	objects      table
	lists        table    // by namespace and anchor
	listedFields []string // only appended to
	retired      bool
}

// NewKind returns nil if the scheme has no Go type for the route's informer.
func (t *Tracker) NewKind(route Route) *Kind {
	k := &Kind{Object: route.Informer.New(t.scheme), tracker: t, gvk: route.Informer.Kind, Live: route.Live}
	if k.Object == nil {
		return nil
	}
	k.objects.kind, k.lists.kind = k, k
	return k
}

// SetNamespaced gives the kind's scope, which is unknown until the kind is served.
func (k *Kind) SetNamespaced(namespaced bool) { k.namespaced.Store(namespaced) }

// Retire refuses all further dependencies, because the kind's watch is ending. It returns the dependents.
func (k *Kind) Retire() sets.Set[reconcile.Request] {
	k.tracker.mu.Lock()
	defer k.tracker.mu.Unlock()
	k.retired = true
	return k.dependents()
}

// RetireIfUnused retires the kind if no request depends on it, and reports whether it is retired.
func (k *Kind) RetireIfUnused() bool {
	k.tracker.mu.Lock()
	defer k.tracker.mu.Unlock()
	k.retired = k.retired || k.objects.Len()+k.lists.Len() == 0
	return k.retired
}

func (k *Kind) isOwn(key client.ObjectKey, request reconcile.Request) bool {
	return k.tracker.isOwn(k.gvk, key, request)
}

// cached returns the informer's copy of an object, or nil.
func (k *Kind) cached(ctx context.Context, key client.ObjectKey) client.Object {
	return object.Cached(ctx, k.tracker.cache.Cache, k.Object, key)
}

// reader is a snapshot of a dependency, taken while an event is handled.
type reader struct {
	request reconcile.Request
	narrow  *narrowing
}

func collect(readers []reader, b *bucket) []reader {
	if b != nil {
		for d := b.first; d != nil; d = d.next {
			readers = append(readers, reader{*d.request, d.narrow})
		}
	}
	return readers
}

// Concerned returns the requests that an event wakes, and those of them that a Select wakes. Before is nil for a
// create, and after for a delete.
func (k *Kind) Concerned(before, after client.Object) (woken, selected sets.Set[reconcile.Request]) {
	versions := slices.DeleteFunc([]client.Object{before, after}, func(obj client.Object) bool { return obj == nil })
	key := client.ObjectKeyFromObject(versions[0])
	readers := k.readersOf(key, versions)
	if len(readers) == 0 {
		return nil, nil
	}
	// Select hands its function a copy, so events do too.
	private := sync.OnceValue(func() client.Object {
		if after == nil {
			return nil
		}
		obj := after.DeepCopyObject().(client.Object)
		obj.GetObjectKind().SetGroupVersionKind(k.gvk)
		return obj
	})
	woken, selected = sets.New[reconcile.Request](), sets.New[reconcile.Request]()
	for _, r := range readers {
		wakes := true
		_ = k.panics.Run("a Select's or a field index's function", func() {
			switch {
			case r.narrow == nil:
			case r.narrow.selection != nil:
				wakes = r.narrow.selection.firedBy(private())
			case r.narrow.query != nil:
				wakes = !k.isOwn(key, r.request) && (r.narrow.query.matches(k, before) || r.narrow.query.matches(k, after))
			}
		})
		if wakes {
			woken.Insert(r.request)
		}
		if wakes && r.narrow.selects() {
			selected.Insert(r.request)
		}
	}
	return woken, selected
}

// readersOf calls users' functions, but never under the lock.
func (k *Kind) readersOf(key client.ObjectKey, versions []client.Object) []reader {
	t := k.tracker
	t.mu.Lock()
	readers, listed, fields := collect(nil, k.objects.Get(key)), k.lists.Len() > 0, k.listedFields
	if k.Live && key.Namespace != "" { // A namespaced client fills in the namespace after the read is recorded.
		readers = collect(readers, k.objects.Get(client.ObjectKey{Name: key.Name}))
	}
	t.mu.Unlock()
	if !listed {
		return readers
	}
	var anchors []string
	if k.panics.Run("a field index's function", func() {
		for _, obj := range versions {
			anchors = append(anchors, k.anchorsOf(obj, fields)...)
		}
	}) != nil {
		return k.everyReader()
	}
	slices.Sort(anchors)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, anchor := range slices.Compact(anchors) {
		for _, namespace := range slices.Compact([]string{key.Namespace, ""}) {
			readers = collect(readers, k.lists.Get(client.ObjectKey{Namespace: namespace, Name: anchor}))
		}
	}
	return readers
}

// everyReader returns all dependents as readers without a selector or a Select.
func (k *Kind) everyReader() (readers []reader) {
	for request := range k.Dependents() {
		readers = append(readers, reader{request, &narrowing{wasSelect: true}})
	}
	return readers
}

// Dependents returns every request that has read the kind.
func (k *Kind) Dependents() sets.Set[reconcile.Request] {
	k.tracker.mu.Lock()
	defer k.tracker.mu.Unlock()
	return k.dependents()
}

func (k *Kind) dependents() sets.Set[reconcile.Request] {
	requests := sets.New[reconcile.Request]()
	for _, in := range []*table{&k.objects, &k.lists} {
		for _, b := range in.All() {
			for _, r := range collect(nil, b) {
				requests.Insert(r.request)
			}
		}
	}
	return requests
}
