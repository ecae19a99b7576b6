package reads

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// Select reads one value of an object. The request then wakes only when that value differs from the one that
// was read, or the object arrives or goes. Outside a controller that tracks reads it is a plain read.
//
// Kind is left untouched. Pick is kept and called again for each later version of the object, so it must
// depend on nothing that changes, and leave its argument as it is. A kind read [ViaMetadata] wakes on any change.
func Select[T client.Object, V any](
	ctx context.Context, c client.Reader, key client.ObjectKey, kind T, pick func(T) V,
) (value V, _ error) {
	if object.IsNil(c) || object.IsNil(kind) || pick == nil {
		return value, errors.New("reads.Select: the reader, the kind and pick must not be nil")
	}
	obj := object.Empty(kind)
	ctx, selection := tracking.Select(ctx, key, obj)
	if err := c.Get(ctx, key, obj); err != nil {
		return value, err
	}
	if selection != nil {
		// The caller may change the value that it gets.
		read := pick(obj.DeepCopyObject().(T))
		selection.Settle(func(now client.Object) bool { return !compare.Equal(read, pick(now.(T))) })
	}
	return pick(obj), nil
}

// Untracked returns a context whose reads make no dependency.
func Untracked(ctx context.Context) context.Context { return tracking.Untracked(ctx) }

// Option configures the builder's WatchesReads.
type Option tracking.Option

// ViaMetadata makes the controller's reconciles read these kinds from the API server, and wakes them by a
// metadata-only watch. It keeps Secret data out of the cache.
//
// Such a watch cannot see what changed, so any update wakes. Other code that reads the kind still caches it,
// unless the manager's Client.Cache.DisableFor names it too.
func ViaMetadata(kinds ...client.Object) Option { return Option(tracking.ViaMetadata(kinds)) }
