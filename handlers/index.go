package handlers

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/reference"
)

// Index finds the cached objects that refer to a target. Create one with [NewIndex]. The zero value cannot be used.
type Index[T client.Object] struct{ index *reference.Index }

// NewIndex adds an index for ref to the cluster's cache. Indexes never conflict, even if several use the same
// reference. The API server must already serve the referrer's kind.
func NewIndex[T client.Object](c cluster.Cluster, referrer T, ref Reference) (*Index[T], error) {
	index, err := newIndex(c, referrer, ref)
	if err != nil {
		return nil, err
	}
	return &Index[T]{index}, nil
}

// Referrers returns copies of the objects that refer to target. The result also includes the objects whose reference
// cannot be read.
func (i *Index[T]) Referrers(ctx context.Context, target client.Object) ([]T, error) {
	if object.IsNil(target) {
		return nil, errors.New("Index.Referrers: the target is nil (pass the object that is referred to)")
	}
	shared, err := i.index.Referrers(ctx, target)
	if err != nil {
		return nil, err
	}
	copies := make([]T, len(shared))
	for n, obj := range shared {
		copies[n] = obj.DeepCopyObject().(T)
	}
	return copies, nil
}

func newIndex(c cluster.Cluster, referrer client.Object, ref Reference) (*reference.Index, error) {
	index, err := reference.NewIndex(c, referrer, reference.Reference(ref), nil)
	if err != nil {
		return nil, err
	}
	return index, index.Prepare(context.Background())
}
