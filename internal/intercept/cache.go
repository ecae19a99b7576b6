package intercept

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Cache is a manager's cache, together with its options.
type Cache struct {
	cache.Cache
	// Journals is stored here because the cache is the only part of a manager that Instrument can add it to.
	Journals journal.Book

	options  cache.Options
	custom   bool // a user's NewCache made it, and may have changed the options
	byKind   map[schema.GroupVersionKind]cache.ByObject
	indexers sync.Map // indexKey to client.IndexerFunc

	mu        sync.Mutex
	informers map[schema.GroupKind][]*Informer // each list is replaced, and never changed in place
}

type indexKey struct {
	typ   reflect.Type
	kind  schema.GroupVersionKind
	field string
}

func (c *Cache) wrap(inner cache.Cache) error {
	c.Cache, c.byKind = inner, map[schema.GroupVersionKind]cache.ByObject{}
	for obj, byObject := range c.options.ByObject {
		kind, err := object.Kind(obj, c.options.Scheme)
		if err != nil {
			return err
		}
		c.byKind[kind] = byObject
	}
	return nil
}

// IndexField also remembers the function, by which a tracked List is matched against events.
func (c *Cache) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	if err := c.Cache.IndexField(ctx, obj, field, extract); err != nil {
		return err
	}
	kind, err := object.Kind(obj, c.options.Scheme)
	c.indexers.Store(indexKey{reflect.TypeOf(obj), kind, field}, extract)
	return err
}

// Indexer returns the function of a field index, or nil.
func (c *Cache) Indexer(obj client.Object, kind schema.GroupVersionKind, field string) client.IndexerFunc {
	known, _ := c.indexers.Load(indexKey{reflect.TypeOf(obj), kind, field})
	extract, _ := known.(client.IndexerFunc)
	return extract
}

// NeedsInformers reports whether a read fails if its kind has no informer yet.
func (c *Cache) NeedsInformers() bool { return c.options.ReaderFailOnMissingInformer }

// Refuses returns the error for a read of obj's kind, if reads may not start an informer and none is running.
func (c *Cache) Refuses(ctx context.Context, obj client.Object) error {
	if !c.options.ReaderFailOnMissingInformer {
		return nil
	}
	list, err := object.EmptyList(obj, c.options.Scheme)
	if err != nil {
		return err
	}
	return c.Cache.List(ctx, list, client.Limit(1))
}
