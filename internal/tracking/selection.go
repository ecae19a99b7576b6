package tracking

import (
	"context"
	"reflect"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

// Selection narrows one Get to a value of its object. Until Settle is called, every change counts.
type Selection struct {
	key     client.ObjectKey
	typ     reflect.Type
	differs atomic.Pointer[func(client.Object) bool]
	// fired stays set, because the event may have been dropped as an own write, and the value may then change back.
	fired atomic.Bool
	// resting is set during the reconcile that this Selection woke, because that reconcile's own reads replace it.
	resting atomic.Bool
}

// Select returns a context for the Get of key into obj. The Selection is nil if ctx is not tracked.
func Select(ctx context.Context, key client.ObjectKey, obj client.Object) (context.Context, *Selection) {
	if !intercept.ObservesReads(ctx) || mode(ctx) == untracked {
		return ctx, nil
	}
	s := &Selection{key: key, typ: reflect.TypeOf(obj)}
	return context.WithValue(ctx, modeKey{}, s), s
}

// Settle sets the function that tests whether an object's value differs from the one that was read.
func (s *Selection) Settle(differs func(client.Object) bool) { s.differs.Store(&differs) }

func (s *Selection) concerns(read intercept.Read) bool {
	return read.Key.Name == s.key.Name && reflect.TypeOf(read.Into) == s.typ
}

// firedBy reports whether this version of the object wakes the request. For a deleted object, obj is nil.
func (s *Selection) firedBy(obj client.Object) bool {
	if s.resting.Load() {
		return false
	}
	differs := s.differs.Load()
	if s.fired.Load() || differs == nil || obj == nil || (*differs)(obj) {
		s.fired.Store(true)
	}
	return s.fired.Load()
}
