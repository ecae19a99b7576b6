package object

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// ErrNoCluster is the error for a nil cluster.
var ErrNoCluster = errors.New("the cluster is nil (pass the manager)")

// Lister lists one kind from a cluster's cache.
type Lister struct {
	cache cache.Cache
	item  client.Object
	empty client.ObjectList
}

// NewLister lists objects such as item.
func NewLister(c cluster.Cluster, item client.Object) (Lister, error) {
	if IsNil(c) {
		return Lister{}, ErrNoCluster
	}
	empty, err := EmptyList(item, c.GetScheme())
	if err != nil {
		return Lister{}, err
	}
	return Lister{cache: c.GetCache(), item: Empty(item), empty: empty}, nil
}

// WouldWait reports whether a list would have to wait for the kind's informer to sync.
func (l Lister) WouldWait(ctx context.Context) bool {
	informer, err := l.cache.GetInformer(ctx, l.item, cache.BlockUntilSynced(false))
	return err == nil && !informer.HasSynced()
}

// Shared returns objects that share their maps and slices with the cache, and must not be changed.
// A kind that the cluster does not serve has none.
func (l Lister) Shared(ctx context.Context, opts ...client.ListOption) ([]client.Object, error) {
	list := l.empty.DeepCopyObject().(client.ObjectList)
	if err := l.cache.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	objects := make([]client.Object, 0, meta.LenList(list))
	err := meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(client.Object))
		return nil
	})
	return objects, err
}
