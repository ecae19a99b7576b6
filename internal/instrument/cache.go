package instrument

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/quietwatch/quietwatch/internal/object"
)

// Cache is a manager's cache, with what its options said.
type Cache struct {
	cache.Cache
	transformed sets.Set[schema.GroupVersionKind]
}

func wrapCache(inner cache.Cache, opts cache.Options) (cache.Cache, error) {
	c := &Cache{Cache: inner, transformed: sets.New[schema.GroupVersionKind]()}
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
