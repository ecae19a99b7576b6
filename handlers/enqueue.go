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

// EnqueueForReferencing enqueues the objects of referrer's kind that refer to the event's object.
//
// It does not wake a referrer whose reference changed: the watch on the referrer must. The builder's
// WatchesReferenced does both.
func EnqueueForReferencing(c cluster.Cluster, referrer client.Object, ref Reference) (handler.EventHandler, error) {
	index, err := newIndex(c, referrer, ref)
	if err != nil {
		return nil, err
	}
	h := enqueue.Objects(ref.String(), index.Referrers)
	return enqueue.Checked{EventHandler: h, Check: reference.Reference(ref).ValidateTarget}, nil
}

// EnqueueReferenced enqueues the objects of target's kind that the event's object refers to, as when a child
// names its parent.
//
// It learns the referrer's type only from its watch, so only this module's builder can check ref at set-up.
func EnqueueReferenced(c cluster.Cluster, target client.Object, ref Reference) (handler.EventHandler, error) {
	find, err := reference.Forward(c, target, reference.Reference(ref))
	if err != nil {
		return nil, err
	}
	h := enqueue.Handler(ref.String(), find)
	return enqueue.Checked{EventHandler: h, Check: reference.Reference(ref).Validate}, nil
}

// EnqueueAll enqueues every cached object of the kind, whatever the event.
func EnqueueAll(c cluster.Cluster, kind client.Object) (handler.EventHandler, error) {
	lister, err := object.NewLister(c, kind)
	if err != nil {
		return nil, err
	}
	return enqueue.Objects("EnqueueAll", func(ctx context.Context, _ client.Object) ([]client.Object, error) {
		return lister.Shared(ctx)
	}), nil
}

// EnqueueKey enqueues one request, whatever the event. It suits a singleton.
func EnqueueKey(key client.ObjectKey) handler.EventHandler {
	return enqueue.Handler("EnqueueKey", func(context.Context, client.Object) ([]reconcile.Request, error) {
		return []reconcile.Request{{NamespacedName: key}}, nil
	})
}

// EnqueueMapped enqueues the requests that toRequests returns. If that fails or panics it is called again, with
// backoff, until it works or the controller stops. In a controller from this module's builder, a function that still
// panics on the fifth retry wakes every For object instead. A nil function gives a nil handler.
//
// The event's object is kept until then, so return an error only for what a retry can fix. At most eight events are
// kept for one object, and 1,024 for all deleted objects together. If some were dropped, every For object is woken
// once the lookup works. Under another builder, or with no For, an error is logged instead.
func EnqueueMapped(toRequests func(context.Context, client.Object) ([]reconcile.Request, error)) handler.EventHandler {
	if toRequests == nil {
		return nil
	}
	return enqueue.Handler("EnqueueMapped", toRequests)
}
