package intercept

import (
	"context"
	"slices"
	"sync"
)

// registry holds callbacks, each for as long as its context lasts. The zero value is ready to use.
type registry[T any] struct {
	mu      sync.Mutex
	entries []*T // replaced, and never changed in place
}

func (r *registry[T]) add(ctx context.Context, entry *T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(slices.Clone(r.entries), entry)
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.entries = slices.DeleteFunc(slices.Clone(r.entries), func(other *T) bool { return other == entry })
	})
}

func (r *registry[T]) all() []*T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries
}
