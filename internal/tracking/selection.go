package tracking

import (
	"context"
	"reflect"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

// Selection narrows one Get to a value of its object. Until it is settled, every change counts.
type Selection struct {
	key     client.ObjectKey
	typ     reflect.Type
	differs atomic.Pointer[func(client.Object) bool]
	// fired stays set, since the wake may have been dropped as an echo, and the value may then change back.
	fired atomic.Bool
	// resting is set while the run that it woke is under way, whose own reads take over.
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

// Settle gives the test of whether an object's value differs from the one that was read.
func (s *Selection) Settle(differs func(client.Object) bool) { s.differs.Store(&differs) }

func (s *Selection) concerns(read intercept.Read) bool {
	return read.Key.Name == s.key.Name && reflect.TypeOf(read.Into) == s.typ
}

// firedBy takes nil for an object that is gone.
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
