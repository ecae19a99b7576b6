package predicates

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Typed adapts p for source.Kind, which needs a predicate of the watched type. If p is nil, every event passes.
func Typed[T client.Object](p predicate.Predicate) predicate.TypedPredicate[T] {
	if object.IsNil(p) {
		p = Change{}
	}
	return predicate.TypedFuncs[T]{
		CreateFunc: func(e event.TypedCreateEvent[T]) bool {
			return p.Create(event.CreateEvent{Object: e.Object, IsInInitialList: e.IsInInitialList})
		},
		UpdateFunc: func(e event.TypedUpdateEvent[T]) bool {
			return p.Update(event.UpdateEvent{ObjectOld: e.ObjectOld, ObjectNew: e.ObjectNew})
		},
		DeleteFunc: func(e event.TypedDeleteEvent[T]) bool {
			return p.Delete(event.DeleteEvent{Object: e.Object, DeleteStateUnknown: e.DeleteStateUnknown})
		},
		GenericFunc: func(e event.TypedGenericEvent[T]) bool { return p.Generic(event.GenericEvent{Object: e.Object}) },
	}
}
