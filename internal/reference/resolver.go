package reference

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Find returns the referrers of an object.
type Find = func(context.Context, client.Object) ([]client.Object, error)

// Resolver finds referrers by a Reference that may pass through other objects.
type Resolver struct {
	// Own are the indexes on the referrer's kind, and Further those on kinds in the middle.
	Own, Further []*Index
	Middles      []Middle

	finds []Find
}

// Middle is a kind that a Reference passes through.
type Middle struct {
	Object    client.Object
	Referrers Find
}

// NewResolver checks the reference from referrer to target.
func NewResolver(c cluster.Cluster, referrer client.Object, ref Reference, target client.Object) (*Resolver, error) {
	r := &Resolver{}
	if len(ref.shapes) > 0 || len(ref.detours) == 0 {
		index, err := NewIndex(c, referrer, Reference{shapes: ref.shapes}, target)
		if err != nil {
			return nil, err
		}
		r.Own, r.finds = []*Index{index}, []Find{index.Referrers}
	}
	for _, d := range ref.detours {
		if _, err := object.Kind(d.via, c.GetScheme()); err != nil {
			return nil, fmt.Errorf("in Through: %w", err)
		}
		first, err := NewResolver(c, referrer, d.first, d.via)
		if err != nil {
			return nil, err
		}
		next, err := NewResolver(c, d.via, d.next, target)
		if err != nil {
			return nil, err
		}
		r.Own = append(r.Own, first.Own...)
		r.Further = slices.Concat(r.Further, first.Further, next.Own, next.Further)
		r.finds = append(r.finds, chain(next.Referrers, first.Referrers))
		r.Middles = append(append(r.Middles, first.Middles...), Middle{d.via, first.Referrers})
		for _, m := range next.Middles {
			r.Middles = append(r.Middles, Middle{m.Object, chain(m.Referrers, first.Referrers)})
		}
	}
	return r, nil
}

// SetOptional makes lookups skip kinds that are absent or have not synced, because discovery or a wait would block an
// informer's goroutine. A watch that syncs late must wake the referrers itself.
func (r *Resolver) SetOptional(progress func(kind client.Object) (served, synced bool)) {
	for _, index := range slices.Concat(r.Own, r.Further) {
		index.progress = progress
	}
}

// Referrers returns the objects that lead to target, some perhaps twice. They must not be changed.
func (r *Resolver) Referrers(ctx context.Context, target client.Object) ([]client.Object, error) {
	return gather(r.finds, func(find Find) ([]client.Object, error) { return find(ctx, target) })
}

// chain finds the referrers of the referrers.
func chain(near, far Find) Find {
	return func(ctx context.Context, target client.Object) ([]client.Object, error) {
		middles, err := near(ctx, target)
		if err != nil {
			return nil, err
		}
		return gather(middles, func(middle client.Object) ([]client.Object, error) { return far(ctx, middle) })
	}
}

func gather[T any](from []T, find func(T) ([]client.Object, error)) (all []client.Object, _ error) {
	for _, each := range from {
		found, err := find(each)
		if err != nil {
			return all, err
		}
		all = append(all, found...)
	}
	return all, nil
}
