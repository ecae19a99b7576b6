// Package enqueue turns a lookup that can fail into an event handler that loses no events.
package enqueue

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/harness"
	"github.com/quietwatch/quietwatch/internal/metrics"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/recovery"
)

// Queue is a controller's queue, as handlers see it.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// LookUp returns the requests that an object affects. Requests that it returns with an error are enqueued too.
type LookUp func(context.Context, client.Object) ([]reconcile.Request, error)

// Handler enqueues what find returns for each object of an event. Name identifies find in logs.
func Handler(name string, find LookUp) handler.EventHandler {
	return &mapper{name: name, find: find, retries: newRetries()}
}

// Objects is like Handler, for a lookup that returns the objects to reconcile.
func Objects(name string, find func(context.Context, client.Object) ([]client.Object, error)) handler.EventHandler {
	return Handler(name, func(ctx context.Context, obj client.Object) ([]reconcile.Request, error) {
		objects, err := find(ctx, obj)
		return Requests(objects), err
	})
}

// Requests returns one request for each object.
func Requests(objects []client.Object) []reconcile.Request {
	requests := make([]reconcile.Request, len(objects))
	for i, obj := range objects {
		requests[i].NamespacedName = client.ObjectKeyFromObject(obj)
	}
	return requests
}

// Checked is a handler that the builder can validate against the watched type.
type Checked struct {
	handler.EventHandler
	Check func(watched client.Object) error
}

// Announce makes the metric of a handler's retries start at zero, if it is one that retries.
func Announce(controller string, h handler.EventHandler) {
	switch h := h.(type) {
	case Checked:
		Announce(controller, h.EventHandler)
	case *mapper:
		metrics.Retries.WithLabelValues(controller, h.name)
	}
}

type mapper struct {
	name    string
	find    LookUp
	panics  recovery.Guard
	retries *retries
}

// For a create or an update, Funcs provides a queue that adds at the event's priority. Retries keep that priority.

func (m *mapper) Create(ctx context.Context, e event.CreateEvent, q Queue) {
	handler.Funcs{CreateFunc: func(_ context.Context, _ event.CreateEvent, prioritized Queue) {
		m.handle(ctx, q, prioritized, e.Object)
	}}.Create(ctx, e, q)
}

func (m *mapper) Update(ctx context.Context, e event.UpdateEvent, q Queue) {
	handler.Funcs{UpdateFunc: func(_ context.Context, _ event.UpdateEvent, prioritized Queue) {
		m.handle(ctx, q, prioritized, e.ObjectOld, e.ObjectNew)
	}}.Update(ctx, e, q)
}

func (m *mapper) Delete(ctx context.Context, e event.DeleteEvent, q Queue) {
	m.handleLast(ctx, q, e.Object)
}

func (m *mapper) Generic(ctx context.Context, e event.GenericEvent, q Queue) {
	m.handleLast(ctx, q, e.Object)
}

// Gone tells a handler from this package about a delete event that a rule dropped. It ignores other handlers.
func Gone(ctx context.Context, h handler.EventHandler, q Queue, key client.ObjectKey) {
	switch h := h.(type) {
	case Checked:
		Gone(ctx, h.EventHandler, q, key)
	case *mapper:
		h.retries.gone(ownerOf(ctx, q), key)
	}
}

// handleLast handles an object that is not in any cache.
func (m *mapper) handleLast(ctx context.Context, q Queue, obj client.Object) {
	if !object.IsNil(obj) {
		m.handle(ctx, q, q, obj)
		m.retries.gone(ownerOf(ctx, q), client.ObjectKeyFromObject(obj))
	}
}

func (m *mapper) handle(ctx context.Context, q, prioritized Queue, objects ...client.Object) {
	failed, err := m.attempt(ctx, prioritized, objects)
	if err == nil {
		return
	}
	f := &failure{
		owner: ownerOf(ctx, q), key: client.ObjectKeyFromObject(failed[0]),
		ctx: context.WithoutCancel(ctx), queue: prioritized, objects: failed,
	}
	if !errors.Is(err, recovery.ErrPanic) {
		log.FromContext(ctx).WithName("quietwatch").Error(err, "A lookup failed. It will be retried until it succeeds",
			"handler", m.name, "object", f.key)
	}
	m.retries.add(f)
	m.retryLater(f)
}

// retryLater waits on a timer and not in a worker, so that nothing is left running once the queue is shut down.
func (m *mapper) retryLater(f *failure) {
	backoff, count := m.retries.next(f)
	idle := func() {}
	if count <= harness.AwaitedRetries {
		idle = harness.Busy(f.ctx, "retrying a lookup of "+m.name)
	}
	m.retries.schedule(f, backoff, idle, func() { m.retry(f, count) })
}

func (m *mapper) retry(f *failure, count int) {
	if f.queue.ShuttingDown() {
		m.retries.remove(f)
		return
	}
	c, _ := controllerOf(f.ctx)
	metrics.Retries.WithLabelValues(c.Name, m.name).Inc()
	ctx, cancel := context.WithTimeout(f.ctx, retryTimeout)
	defer cancel()
	var err error
	f.objects, err = m.attempt(ctx, f.queue, f.objects)
	keepsPanicking := errors.Is(err, recovery.ErrPanic) && count >= harness.AwaitedRetries && c.WakeAll != nil
	if err != nil && !keepsPanicking {
		m.retryLater(f)
		return
	}
	switch standsForOthers := m.retries.remove(f); {
	case !standsForOthers && !keepsPanicking:
	case c.WakeAll != nil:
		c.WakeAll(ctx, f.queue)
	default:
		log.FromContext(ctx).WithName("quietwatch").Error(nil, "A lookup failed for too many events, so some were dropped. "+
			"Requests that only those events affected were not woken", "handler", m.name, "object", f.key)
	}
}

func (m *mapper) attempt(ctx context.Context, q Queue, objects []client.Object) (failed []client.Object, _ error) {
	var errs error
	// A request that is added twice could be reconciled twice, if a worker takes it in between.
	added := sets.New[reconcile.Request]()
	for _, obj := range objects {
		if object.IsNil(obj) {
			continue
		}
		var requests []reconcile.Request
		var err error
		panicked := m.panics.Run(m.name, func() { requests, err = m.find(ctx, obj) })
		if err != nil || panicked != nil {
			failed, errs = append(failed, obj), errors.Join(errs, err, panicked)
		}
		for _, request := range requests {
			if !added.Has(request) {
				added.Insert(request)
				q.Add(request)
			}
		}
	}
	return failed, errs
}
