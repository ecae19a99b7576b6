package handlers

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/reference"
)

// EnqueueForReferencing returns a handler that enqueues the objects of referrer's kind that refer to the event's
// object. The API server must already serve the referrer's kind.
//
// It does not wake a referrer whose own reference changed. The watch on the referrer must do that. The builder's
// WatchesReferenced does both.
func EnqueueForReferencing(c cluster.Cluster, referrer client.Object, ref Reference) (handler.EventHandler, error) {
	index, err := newIndex(c, referrer, ref)
	if err != nil {
		return nil, err
	}
	h := enqueue.Objects(ref.String(), index.Referrers)
	return enqueue.Checked{EventHandler: h, Check: reference.Reference(ref).ValidateTarget}, nil
}

// EnqueueReferenced returns a handler that enqueues the objects of target's kind that the event's object refers to. Use
// it, for example, when a child names its parent.
//
// The handler learns the referrer's type only from its watch, so only this module's builder can check ref against that
// type during setup.
func EnqueueReferenced(c cluster.Cluster, target client.Object, ref Reference) (handler.EventHandler, error) {
	find, err := reference.Forward(c, target, reference.Reference(ref))
	if err != nil {
		return nil, err
	}
	h := enqueue.Handler(ref.String(), find)
	return enqueue.Checked{EventHandler: h, Check: reference.Reference(ref).Validate}, nil
}

// EnqueueAll returns a handler that enqueues every cached object of the kind, for every event.
func EnqueueAll(c cluster.Cluster, kind client.Object) (handler.EventHandler, error) {
	lister, err := object.NewLister(c, kind)
	if err != nil {
		return nil, err
	}
	return enqueue.Objects("EnqueueAll", func(ctx context.Context, _ client.Object) ([]client.Object, error) {
		return lister.Shared(ctx)
	}), nil
}

// EnqueueKey returns a handler that enqueues the same request for every event. It is useful for a singleton.
func EnqueueKey(key client.ObjectKey) handler.EventHandler {
	return enqueue.Handler("EnqueueKey", func(context.Context, client.Object) ([]reconcile.Request, error) {
		return []reconcile.Request{{NamespacedName: key}}, nil
	})
}

// EnqueueMapped returns a handler that enqueues the requests that toRequests returns. If toRequests fails or panics, it
// is called again, with backoff, until it succeeds or the controller stops. In a controller from this module's builder,
// if it still panics on the fifth retry, every For object is woken instead. If toRequests is nil, the handler is nil.
//
// The event's object stays in memory during the retries, so return an error only if a retry can fix it. At most eight
// events are kept for one object, and 1,024 for all deleted objects together. If events were dropped because of these
// limits, every For object is woken once the lookup succeeds. With another builder, or in a controller without For, an
// error is logged instead.
func EnqueueMapped(toRequests func(context.Context, client.Object) ([]reconcile.Request, error)) handler.EventHandler {
	if toRequests == nil {
		return nil
	}
	return enqueue.Handler("EnqueueMapped", toRequests)
}
