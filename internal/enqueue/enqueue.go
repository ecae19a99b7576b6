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
	// awaitedRetries is how long a test harness waits for a look-up, as it does for a failing reconcile.
	awaitedRetries = 5
)

// Queue is a controller's queue, as handlers see it.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// LookUp names the requests that an object concerns. Those returned beside an error are enqueued too.
type LookUp func(context.Context, client.Object) ([]reconcile.Request, error)

// Handler enqueues what find returns for each object of an event. Name stands for find in logs.
func Handler(name string, find LookUp) handler.EventHandler {
	m := &mapper{name: name, find: find}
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
	name   string
	find   LookUp
	panics recovery.Guard
}

func (m *mapper) handle(ctx context.Context, q Queue, objects ...client.Object) {
	failed, err := m.attempt(ctx, q, objects)
	if err == nil {
		return
	}
	if !errors.Is(err, recovery.ErrPanic) {
		log.FromContext(ctx).WithName("quietwatch").Error(err, "A look-up failed; retrying until it works",
			"handler", m.name, "object", client.ObjectKeyFromObject(failed[0]))
	}
	m.retry(context.WithoutCancel(ctx), q, failed, 1, firstPause)
}

// retry waits on a timer and not in a goroutine, so that nothing is left running once the queue is shut down.
func (m *mapper) retry(ctx context.Context, q Queue, objects []client.Object, count int, pause time.Duration) {
	done := func() {}
	if count <= awaitedRetries {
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
		if failed, err := m.attempt(bounded, q, objects); err != nil {
			m.retry(ctx, q, failed, count+1, min(2*pause, longestPause))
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
