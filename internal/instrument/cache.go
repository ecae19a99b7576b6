package instrument

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Cache is a manager's cache, with what its options said.
type Cache struct {
	cache.Cache
	scheme      *runtime.Scheme
	transformed sets.Set[schema.GroupVersionKind]
	strict      bool     // a read must not start an informer
	indexers    sync.Map // indexKey to client.IndexerFunc
}

type indexKey struct {
	typ   reflect.Type
	kind  schema.GroupVersionKind
	field string
}

func wrapCache(inner cache.Cache, opts cache.Options) (cache.Cache, error) {
	c := &Cache{
		Cache: inner, scheme: opts.Scheme, strict: opts.ReaderFailOnMissingInformer,
		transformed: sets.New[schema.GroupVersionKind](),
	}
	for obj, byObject := range opts.ByObject {
		kind, err := object.Kind(obj, opts.Scheme)
		if err != nil {
			return nil, err
		}
		if byObject.Transform != nil {
			c.transformed.Insert(kind)
		}
		for _, config := range byObject.Namespaces {
			if config.Transform != nil {
				c.transformed.Insert(kind)
			}
		}
	}
	return c, nil
}

// Transforms reports whether the kind has a transform of its own, which may strip what changed.
func (c *Cache) Transforms(kind schema.GroupVersionKind) bool {
	return c != nil && c.transformed.Has(kind)
}

// IndexField also remembers the function, by which a tracked List is matched against events.
func (c *Cache) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	if err := c.Cache.IndexField(ctx, obj, field, extract); err != nil {
		return err
	}
	kind, err := object.Kind(obj, c.scheme)
	c.indexers.Store(indexKey{reflect.TypeOf(obj), kind, field}, extract)
	return err
}

// Indexer returns the function of a field index, or nil.
func (c *Cache) Indexer(obj client.Object, kind schema.GroupVersionKind, field string) client.IndexerFunc {
	known, _ := c.indexers.Load(indexKey{reflect.TypeOf(obj), kind, field})
	extract, _ := known.(client.IndexerFunc)
	return extract
}

// Refuses returns the error that a read of obj's kind would give if it may not start an informer and none runs.
func (c *Cache) Refuses(ctx context.Context, obj client.Object) error {
	if !c.strict {
		return nil
	}
	list, err := object.EmptyList(obj, c.scheme)
	if err != nil {
		return err
	}
	return c.Cache.List(ctx, list, client.Limit(1))
}
