package handlers

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Typed adapts h for source.Kind, which needs a handler of the watched type. If h is nil, it returns nil.
func Typed[T client.Object](h handler.EventHandler) handler.TypedEventHandler[T, reconcile.Request] {
	if object.IsNil(h) {
		return nil
	}
	return handler.TypedFuncs[T, reconcile.Request]{
		CreateFunc: func(ctx context.Context, e event.TypedCreateEvent[T], q enqueue.Queue) {
			h.Create(ctx, event.CreateEvent{Object: e.Object, IsInInitialList: e.IsInInitialList}, q)
		},
		UpdateFunc: func(ctx context.Context, e event.TypedUpdateEvent[T], q enqueue.Queue) {
			h.Update(ctx, event.UpdateEvent{ObjectOld: e.ObjectOld, ObjectNew: e.ObjectNew}, q)
		},
		DeleteFunc: func(ctx context.Context, e event.TypedDeleteEvent[T], q enqueue.Queue) {
			h.Delete(ctx, event.DeleteEvent{Object: e.Object, DeleteStateUnknown: e.DeleteStateUnknown}, q)
		},
		GenericFunc: func(ctx context.Context, e event.TypedGenericEvent[T], q enqueue.Queue) {
			h.Generic(ctx, event.GenericEvent{Object: e.Object}, q)
		},
	}
}
