package settle

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

// Request is a key in one controller's queue.
type Request struct {
	queue *queue
	Key   client.ObjectKey
}

// Controller returns the name of the request's controller.
func (r Request) Controller() string { return r.queue.controller }

// Quiet reports whether this module's builder made the request's controller.
func (r Request) Quiet() bool { return r.queue.gated }

// Last returns the request's latest reconcile.
func (r Request) Last() Run {
	r.queue.tracker.mu.Lock()
	defer r.queue.tracker.mu.Unlock()
	return r.queue.last[reconcile.Request{NamespacedName: r.Key}]
}

// Known returns every request that has ever run, in a steady order.
func (t *Tracker) Known() (requests []Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, q := range t.queues {
		first := len(requests)
		for req := range q.last {
			requests = append(requests, Request{queue: q, Key: req.NamespacedName})
		}
		slices.SortFunc(requests[first:], func(a, b Request) int { return effect.CompareKeys(a.Key, b.Key) })
	}
	return requests
}

// LastEnded returns when the latest reconcile ended.
func (t *Tracker) LastEnded() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lastEnded
}

// TakeSlowest returns the operator's longest reconcile since the last call, which may still be running. The request is
// zero if there was none. The caller must be recording.
func (t *Tracker) TakeSlowest() (slowest Request, took time.Duration) {
	t.update(func() {
		r := t.recording
		for _, outcome := range r.running {
			r.noteTime(outcome)
		}
		slowest, took = r.slowest, r.slowestTook
		r.slowest, r.slowestTook = Request{}, 0
	})
	return slowest, took
}

// Force runs one request of a settled operator, and returns that reconcile and all that followed from it.
func (t *Tracker) Force(ctx context.Context, request Request) ([]Outcome, error) {
	request.queue.Add(reconcile.Request{NamespacedName: request.Key})
	err := t.SettleWrites(ctx)
	return t.TakeOutcomes(), err
}

// WithoutReconciles calls write, and lets no reconcile begin until the handlers have returned from the events of the
// writes that it noted. It returns the requests that those events woke.
func (t *Tracker) WithoutReconciles(ctx context.Context, write func() error) (woken []Request, err error) {
	t.update(func() { t.frozen = true })
	defer t.update(func() { t.frozen = false })
	if err := write(); err != nil {
		return nil, err
	}
	var informers []*informer
	var now revision
	var deleted bool
	t.update(func() { informers, now, deleted = slices.Clone(t.informers), t.lastWrite, t.unnumbered })
	if deleted {
		if now, err = currentRevision(ctx, informers); err != nil {
			return nil, err
		}
	}
	if err := t.deliver(ctx, informers, now); err != nil {
		return nil, err
	}
	t.update(func() {
		for _, q := range t.queues {
			for req := range q.pending {
				if !q.standIn {
					woken = append(woken, Request{queue: q, Key: req.NamespacedName})
				}
			}
		}
	})
	return woken, nil
}

// Kinds returns those that the operator caches or has sent a write for.
func (t *Tracker) Kinds(mapper meta.RESTMapper) []schema.GroupVersionKind {
	t.mu.Lock()
	kinds, written := sets.New[schema.GroupVersionKind](), t.written.UnsortedList()
	for _, i := range t.informers {
		kinds.Insert(i.gvk)
	}
	t.mu.Unlock()
	for _, resource := range written {
		if kind, err := mapper.KindFor(resource); err == nil {
			kinds.Insert(kind)
		}
	}
	return kinds.UnsortedList()
}
