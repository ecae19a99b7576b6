package tracking

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Run records the reads of one reconcile. Each counts from before it is made, and those of earlier runs
// count until End, so no change falls in between.
type Run struct {
	tracker *Tracker
	request *reconcile.Request // apart from the Run, which dependencies should not keep alive
	first   *dependency
	ended   bool
}

// Begin starts a Run.
func (t *Tracker) Begin(request reconcile.Request) *Run {
	t.mu.Lock()
	defer t.mu.Unlock()
	restFired(t.requests.Get(request), true)
	return &Run{tracker: t, request: &request}
}

func restFired(first *dependency, resting bool) {
	for d := first; d != nil; d = d.sibling {
		if d.narrow != nil && d.narrow.selection != nil && d.narrow.selection.fired.Load() {
			d.narrow.selection.resting.Store(resting)
		}
	}
}

// End replaces the request's dependencies if the run was complete, and else adds to them.
func (r *Run) End(complete bool) {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	r.ended = true
	earlier := t.requests.Get(*r.request)
	if complete {
		for d := earlier; d != nil; d = d.sibling {
			d.unlink()
		}
	} else {
		restFired(earlier, false)
		r.first = merge(r.first, earlier)
	}
	if r.first == nil {
		t.requests.Delete(*r.request)
	} else {
		t.requests.Set(*r.request, r.first)
	}
}

// modeKey finds a *Selection, or untracked, in a context.
type modeKey struct{}

// untracked stands for a read that is no dependency.
var untracked = &Selection{}

// Untracked returns a context whose reads are not recorded.
func Untracked(ctx context.Context) context.Context {
	return context.WithValue(ctx, modeKey{}, untracked)
}

func mode(ctx context.Context) *Selection {
	s, _ := ctx.Value(modeKey{}).(*Selection)
	return s
}

// Cache implements intercept.ReadObserver.
func (r *Run) Cache() *intercept.Cache { return r.tracker.cache }

// Asking implements intercept.ReadObserver.
func (r *Run) Asking(ctx context.Context, read intercept.Read) error {
	if len(r.tracker.live) == 0 {
		return nil
	}
	if route := r.tracker.route(read); route != nil && route.live {
		return r.record(ctx, route.kind, read)
	}
	return nil
}

// Reading implements intercept.ReadObserver.
func (r *Run) Reading(ctx context.Context, read intercept.Read) (instead client.Reader, _ error) {
	route := r.tracker.route(read)
	if route == nil {
		return nil, nil
	}
	if route.live {
		instead = r.tracker.cluster.GetAPIReader()
	}
	return instead, r.record(ctx, route.kind, read)
}

func (r *Run) exempt(selection *Selection, kind *Kind, read intercept.Read) bool {
	return selection == untracked || selection == nil && !read.IsList && kind.isOwn(read.Key, *r.request)
}

func (r *Run) record(ctx context.Context, kind *Kind, read intercept.Read) error {
	selection := mode(ctx)
	if selection != nil && selection != untracked && !selection.concerns(read) {
		selection = nil // The reader that Select was given makes reads of its own.
	}
	if r.exempt(selection, kind, read) {
		return nil
	}
	if err := kind.await(ctx); err != nil {
		return err
	}
	var narrow *narrowing
	if read.IsList {
		narrow = &narrowing{query: newQuery(kind, read.List)}
	} else if selection != nil && (!kind.blind || object.IsMetadata(read.Into)) {
		narrow = &narrowing{selection: selection}
	}

	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	in, key := &kind.objects, read.Key
	if read.IsList {
		in, key = &kind.lists, kind.anchor(narrow.query)
	}
	if !kind.namespaced.Load() && key.Namespace != "" {
		// A client ignores the namespace of a cluster-scoped kind, and one that is not served yet may be that.
		r.add(link(in, client.ObjectKey{Name: key.Name}, r.request, narrow))
	}
	r.add(link(in, key, r.request, narrow))
	return nil
}

func (r *Run) add(d *dependency) {
	switch requests := &r.tracker.requests; {
	case d == nil:
	case r.ended: // A goroutine has outlived its reconcile.
		requests.Set(*r.request, merge(d, requests.Get(*r.request)))
	default:
		d.sibling, r.first = r.first, d
	}
}
