package intercept

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// Transform says how much a cache may strip from the objects of a kind.
type Transform int

const (
	// NoTransform strips nothing.
	NoTransform Transform = iota
	// SharedTransform is a transform for every kind, or one that a user's NewCache may have set. Most of those strip
	// managedFields and no more.
	SharedTransform
	// OwnTransform is a transform for this kind alone.
	OwnTransform
)

// TransformOf returns the type of transform that the options set for the kind. The receiver may be nil.
func (c *Cache) TransformOf(kind schema.GroupVersionKind) Transform {
	has := func(all toolscache.TransformFunc, namespaces map[string]cache.Config) bool {
		for _, config := range namespaces {
			if config.Transform != nil {
				return true
			}
		}
		return all != nil
	}
	switch {
	case c == nil:
		return NoTransform
	case has(c.byKind[kind].Transform, c.byKind[kind].Namespaces):
		return OwnTransform
	case c.custom || has(c.options.DefaultTransform, c.options.DefaultNamespaces):
		return SharedTransform
	}
	return NoTransform
}
