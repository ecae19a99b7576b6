package engine

import (
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// running holds a controller's reconciles that are under way. There is at most one for each worker.
type running struct {
	mu   sync.Mutex
	runs map[reconcile.Request]*run
}

func (all *running) add(r *run) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.runs == nil {
		all.runs = map[reconcile.Request]*run{}
	}
	all.runs[r.request] = r
}

func (all *running) get(key client.ObjectKey) *run {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.runs[reconcile.Request{NamespacedName: key}]
}

// remove also calls the functions that have waited for the reconcile's end.
func (all *running) remove(r *run) {
	all.mu.Lock()
	delete(all.runs, r.request)
	all.mu.Unlock()
	for _, f := range r.afterEnd {
		f()
	}
}

// afterEnd calls f when the request's reconcile has ended, or now if none is running.
func (all *running) afterEnd(request reconcile.Request, f func()) {
	all.mu.Lock()
	r := all.runs[request]
	if r != nil {
		r.afterEnd = append(r.afterEnd, f)
	}
	all.mu.Unlock()
	if r == nil {
		f()
	}
}

func (all *running) all() []*run {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.runs))
}
