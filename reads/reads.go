package reads

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/tracking"
)

// Select gets the object with this key, and returns the value that pick takes from it. This read wakes the request only
// when that value changes, or when the object is created or deleted. In a controller that does not track reads, Select
// is an ordinary read.
//
// The kind argument only gives the type, and is not modified. The pick function is kept and called again for each later
// version of the object. So it must not depend on anything else that changes, and must not modify its argument. For a
// kind in [ViaMetadata], any change wakes the request, unless you read only its metadata.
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

// Untracked returns a context whose reads are not tracked, so they never wake the request.
func Untracked(ctx context.Context) context.Context { return tracking.Untracked(ctx) }

// Option configures the builder's WatchesReads. Create one with [ViaMetadata]. The zero value has no effect.
type Option tracking.Option

// ViaMetadata makes the controller's reconciles read these kinds directly from the API server. A metadata-only watch
// wakes the requests when the objects change. Use it to keep Secret data out of the cache.
//
// A metadata-only watch cannot see what changed, so every update wakes the request. If other code reads the kind, it is
// still cached, unless you also list it in the manager's Client.Cache.DisableFor.
func ViaMetadata(kinds ...client.Object) Option { return Option(tracking.ViaMetadata(kinds)) }
