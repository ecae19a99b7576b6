package tracking

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Run records the reads of one reconcile. Each read is tracked from before it happens, and the reads of earlier
// reconciles are tracked until End, so no change is missed in between.
type Run struct {
	tracker *Tracker
	request *reconcile.Request // apart from the Run, which dependencies should not keep alive
	first   *dependency
	count   int32
	ended   bool
}

// Begin starts a Run.
func (t *Tracker) Begin(request reconcile.Request) *Run {
	t.mu.Lock()
	defer t.mu.Unlock()
	restFired(t.requests.Get(request).first, true)
	return &Run{tracker: t, request: &request}
}

func restFired(first *dependency, resting bool) {
	for d := first; d != nil; d = d.sibling {
		if d.narrow != nil && d.narrow.selection != nil && d.narrow.selection.fired.Load() {
			d.narrow.selection.resting.Store(resting)
		}
	}
}

// End replaces the request's dependencies if the reconcile was complete, and otherwise adds to them.
func (r *Run) End(complete bool) {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	r.ended = true
	all := t.requests.Get(*r.request)
	if complete {
		for d := all.first; d != nil; d = d.sibling {
			d.unlink()
		}
		all = dependencies{first: r.first, size: r.count, largest: r.count}
	} else {
		restFired(all.first, false)
		all = all.with(r.first, r.count)
	}
	if r.first = nil; all.first == nil {
		t.requests.Delete(*r.request)
	} else {
		t.requests.Set(*r.request, all)
	}
}

// Forget drops the dependencies of a request that will not be reconciled again.
func (t *Tracker) Forget(request reconcile.Request) { t.Begin(request).End(true) }

// modeKey is the context key for a *Selection, or for untracked.
type modeKey struct{}

// untracked marks a read that is not tracked.
var untracked = &Selection{}

// Untracked returns a context whose reads are not recorded.
func Untracked(ctx context.Context) context.Context {
	return context.WithValue(ctx, modeKey{}, untracked)
}

func mode(ctx context.Context) *Selection {
	s, _ := ctx.Value(modeKey{}).(*Selection)
	return s
}

// selectionOf returns the Select that makes this read, or untracked, or nil.
func selectionOf(ctx context.Context, read intercept.Read) *Selection {
	selection := mode(ctx)
	if selection != nil && selection != untracked && !selection.concerns(read) {
		return nil // The reader that Select was given makes reads of its own.
	}
	return selection
}

// getsOwn reports whether the read is a plain Get of the request's For object, which the For rule governs.
func (r *Run) getsOwn(kind schema.GroupVersionKind, selection *Selection, read intercept.Read) bool {
	return selection == nil && !read.IsList && r.tracker.isOwn(kind, read.Key, *r.request)
}

// Exempt reports whether the read can never be a dependency.
func (r *Run) Exempt(ctx context.Context, route Route, read intercept.Read) bool {
	selection := selectionOf(ctx, read)
	return selection == untracked ||
		r.getsOwn(route.Informer.Kind, selection, read) && (route.Live || route.Informer == r.tracker.primaryInformer)
}

// Record makes a read that is not exempt a dependency, before the read is made. The kind's watch must have started.
// It returns false if the kind has been retired.
func (r *Run) Record(ctx context.Context, kind *Kind, read intercept.Read) bool {
	selection, behind := selectionOf(ctx, read), r.ownObjectIsBehind(ctx, kind)
	var narrow *narrowing
	if read.IsList {
		narrow = &narrowing{query: newQuery(kind, read.List)}
	} else if selection != nil && (!object.IsMetadata(kind.Object) || object.IsMetadata(read.Into)) {
		narrow = &narrowing{selection: selection}
	}

	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	if kind.retired {
		return false
	}
	if behind {
		r.depend(&kind.objects, r.request.NamespacedName, nil)
	}
	if read.IsList {
		for _, anchor := range kind.anchors(narrow.query) {
			r.depend(&kind.lists, client.ObjectKey{Namespace: narrow.query.namespace, Name: anchor}, narrow)
		}
	} else if !r.getsOwn(kind.gvk, selection, read) {
		r.depend(&kind.objects, read.Key, narrow)
	}
	return true
}

// ownObjectIsBehind reports whether a second informer of the For kind lacks a version of the request's object that the
// For watch has. That watch will not wake the request for it again, so the second informer must.
func (r *Run) ownObjectIsBehind(ctx context.Context, kind *Kind) bool {
	t, key := r.tracker, r.request.NamespacedName
	if kind.Live || !kind.isOwn(key, *r.request) ||
		t.primaryInformer == (object.InformerKey{Form: object.FormOf(kind.Object), Kind: kind.gvk}) {
		return false
	}
	heard := object.Version(object.Cached(ctx, t.cache.Cache, t.primary, key))
	order := object.OrderOf(object.Version(kind.cached(ctx, key)), heard)
	return order == object.Older || order == object.Unordered
}

// depend is called under the tracker's lock.
func (r *Run) depend(in *table, key client.ObjectKey, narrow *narrowing) {
	if !in.kind.namespaced.Load() && key.Namespace != "" {
		// A client ignores the namespace of a cluster-scoped kind, and one that is not served yet may be that.
		r.add(link(in, client.ObjectKey{Name: key.Name}, r.request, narrow))
	}
	r.add(link(in, key, r.request, narrow))
}

func (r *Run) add(d *dependency) {
	switch requests := &r.tracker.requests; {
	case d == nil:
	case r.ended: // A goroutine has outlived its reconcile.
		requests.Set(*r.request, requests.Get(*r.request).with(d, 1))
	default:
		d.sibling, r.first = r.first, d
		r.count++
	}
}
