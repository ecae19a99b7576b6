// Package enqueue turns a look-up that can fail into an event handler that loses nothing.
package enqueue

import (
	"context"
	"errors"
	"time"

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

const (
	firstPause   = 10 * time.Millisecond
	longestPause = 30 * time.Second
	retryTimeout = time.Minute
)

// Queue is a controller's queue, as handlers see it.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// LookUp names the requests that an object concerns. Those returned beside an error are enqueued too.
type LookUp func(context.Context, client.Object) ([]reconcile.Request, error)

// Handler enqueues what find returns for each object of an event. Name stands for find in logs.
func Handler(name string, find LookUp) handler.EventHandler {
	m := &mapper{
		name: name, find: find,
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[*failure](firstPause, longestPause),
	}
	// Funcs hands over a queue that adds at the event's priority, which retries then keep.
	return handler.Funcs{
		CreateFunc:  func(ctx context.Context, e event.CreateEvent, q Queue) { m.handle(ctx, q, e.Object) },
		UpdateFunc:  func(ctx context.Context, e event.UpdateEvent, q Queue) { m.handle(ctx, q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc:  func(ctx context.Context, e event.DeleteEvent, q Queue) { m.handle(ctx, q, e.Object) },
		GenericFunc: func(ctx context.Context, e event.GenericEvent, q Queue) { m.handle(ctx, q, e.Object) },
	}
}

// Objects is Handler for a look-up that returns the objects to reconcile.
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

// Checked is a handler that the builder can hold against the watched type.
type Checked struct {
	handler.EventHandler
	Check func(watched client.Object) error
}

type mapper struct {
	name    string
	find    LookUp
	panics  recovery.Guard
	backoff workqueue.TypedRateLimiter[*failure]
}

// failure is the objects of one event whose lookup has yet to work.
type failure struct{ objects []client.Object }

func (m *mapper) handle(ctx context.Context, q Queue, objects ...client.Object) {
	failed, err := m.attempt(ctx, q, objects)
	if err == nil {
		return
	}
	if !errors.Is(err, recovery.ErrPanic) {
		log.FromContext(ctx).WithName("quietwatch").Error(err, "A look-up failed; retrying until it works",
			"handler", m.name, "object", client.ObjectKeyFromObject(failed[0]))
	}
	m.retry(context.WithoutCancel(ctx), q, &failure{failed})
}

// retry waits on a timer and not in a goroutine, so that nothing is left running once the queue is shut down.
func (m *mapper) retry(ctx context.Context, q Queue, f *failure) {
	pause := m.backoff.When(f)
	done := func() {}
	if m.backoff.NumRequeues(f) <= harness.AwaitedRetries {
		done = harness.Busy(ctx, "retrying a look-up of "+m.name)
	}
	time.AfterFunc(pause, func() {
		defer done()
		if q.ShuttingDown() {
			return
		}
		metrics.Retries.WithLabelValues(metrics.Controller(ctx), m.name).Inc()
		bounded, cancel := context.WithTimeout(ctx, retryTimeout)
		defer cancel()
		if f.objects, _ = m.attempt(bounded, q, f.objects); len(f.objects) > 0 {
			m.retry(ctx, q, f)
		} else {
			m.backoff.Forget(f)
		}
	})
}

func (m *mapper) attempt(ctx context.Context, q Queue, objects []client.Object) (failed []client.Object, _ error) {
	var errs error
	// A request added twice could run twice, if a worker took it in between.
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
