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

// Cache is a manager's cache, with what its options said.
type Cache struct {
	cache.Cache
	// Journals is here because the cache is all of a manager that Instrument can add to.
	Journals journal.Book

	options  cache.Options
	byKind   map[schema.GroupVersionKind]cache.ByObject
	indexers sync.Map // indexKey to client.IndexerFunc
}

type indexKey struct {
	typ   reflect.Type
	kind  schema.GroupVersionKind
	field string
}

func wrapCache(inner cache.Cache, opts cache.Options) (cache.Cache, error) {
	c := &Cache{Cache: inner, options: opts, byKind: map[schema.GroupVersionKind]cache.ByObject{}}
	for obj, byObject := range opts.ByObject {
		kind, err := object.Kind(obj, opts.Scheme)
		if err != nil {
			return nil, err
		}
		c.byKind[kind] = byObject
	}
	return c, nil
}

// Transforms reports whether the kind has a transform of its own, which may strip what changed.
func (c *Cache) Transforms(kind schema.GroupVersionKind) bool {
	if c == nil {
		return false
	}
	for _, config := range c.byKind[kind].Namespaces {
		if config.Transform != nil {
			return true
		}
	}
	return c.byKind[kind].Transform != nil
}

// Covers reports whether the cache holds every object of the kind in a namespace, where "" means all.
func (c *Cache) Covers(kind schema.GroupVersionKind, namespace string, namespaced bool) bool {
	own, defaults := c.byKind[kind], c.options
	namespaces := own.Namespaces
	if namespaces == nil {
		namespaces = defaults.DefaultNamespaces
	}
	var config cache.Config
	if namespaced && len(namespaces) > 0 {
		var ok bool
		if config, ok = namespaces[namespace]; !ok {
			if config, ok = namespaces[cache.AllNamespaces]; !ok {
				return false
			}
		}
	}
	return open(config.LabelSelector, own.Label, defaults.DefaultLabelSelector) &&
		open(config.FieldSelector, own.Field, defaults.DefaultFieldSelector)
}

// open reports whether the first selector that is set lets everything through.
func open(selectors ...interface{ Empty() bool }) bool {
	for _, selector := range selectors {
		if selector != nil {
			return selector.Empty()
		}
	}
	return true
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

// Refuses returns the error that a read of obj's kind would give if it may not start an informer and none runs.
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
