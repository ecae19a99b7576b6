package enqueue

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Intercept returns a queue like q, except that all its methods for adding call add instead.
func Intercept(q Queue, add func(priorityqueue.AddOpts, reconcile.Request)) Queue {
	// A controller hands its sources a priority queue, even if its own is a plain one.
	return &intercepted{PriorityQueue: q.(priorityqueue.PriorityQueue[reconcile.Request]), add: add}
}

// Add adds a request to q with the options that Intercept captured.
func Add(q Queue, opts priorityqueue.AddOpts, request reconcile.Request) {
	q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(opts, request)
}

type intercepted struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	add func(priorityqueue.AddOpts, reconcile.Request)
}

func (q *intercepted) Add(request reconcile.Request) { q.add(priorityqueue.AddOpts{}, request) }

func (q *intercepted) AddAfter(request reconcile.Request, after time.Duration) {
	q.add(priorityqueue.AddOpts{After: after}, request)
}

func (q *intercepted) AddRateLimited(request reconcile.Request) {
	q.add(priorityqueue.AddOpts{RateLimited: true}, request)
}

func (q *intercepted) AddWithOpts(opts priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, request := range requests {
		q.add(opts, request)
	}
}
