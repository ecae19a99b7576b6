package intercept

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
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

// selectors are what the cache asks the API server for, in one namespace.
type selectors struct {
	labels labels.Selector
	fields fields.Selector
}

func (s selectors) empty() bool { return s.labels.Empty() && s.fields.Empty() }

func (c *Cache) namespaces(kind schema.GroupVersionKind) map[string]cache.Config {
	if own := c.byKind[kind].Namespaces; own != nil {
		return own
	}
	return c.options.DefaultNamespaces
}

// selectorsIn returns false if the cache leaves out the namespace, where "" means all.
func (c *Cache) selectorsIn(kind schema.GroupVersionKind, namespace string, namespaced bool) (selectors, bool) {
	var config cache.Config
	if namespaces := c.namespaces(kind); namespaced && len(namespaces) > 0 {
		var ok bool
		if config, ok = namespaces[namespace]; !ok {
			if config, ok = namespaces[cache.AllNamespaces]; !ok {
				return selectors{}, false
			}
		}
	}
	own, defaults := c.byKind[kind], c.options
	return selectors{
		labels: firstSet(config.LabelSelector, own.Label, defaults.DefaultLabelSelector, labels.Everything()),
		fields: firstSet(config.FieldSelector, own.Field, defaults.DefaultFieldSelector, fields.Everything()),
	}, true
}

// firstSet is cmp.Or for selectors, which cannot be compared with each other.
func firstSet[S interface{ Empty() bool }](choices ...S) S {
	return choices[slices.IndexFunc(choices, func(s S) bool { return any(s) != nil })]
}

// Covers reports whether the cache holds every object of the kind in a namespace, where "" means all.
func (c *Cache) Covers(kind schema.GroupVersionKind, namespace string, namespaced bool) bool {
	s, ok := c.selectorsIn(kind, namespace, namespaced)
	return ok && s.empty()
}

// HasSelector reports whether a label or field selector keeps objects of the kind out of the cache. C may be nil.
func (c *Cache) HasSelector(kind schema.GroupVersionKind) bool {
	if c == nil {
		return false
	}
	namespaces := c.namespaces(kind)
	for namespace := range namespaces {
		if !c.Covers(kind, namespace, true) {
			return true
		}
	}
	return len(namespaces) == 0 && !c.Covers(kind, "", false)
}

// Selects reports whether obj is within the cache's namespaces and selectors. It is true if c is nil.
func (c *Cache) Selects(kind schema.GroupVersionKind, obj client.Object, namespaced bool) bool {
	if c == nil {
		return true
	}
	s, ok := c.selectorsIn(kind, obj.GetNamespace(), namespaced)
	if !ok || s.empty() {
		return ok
	}
	values := fields.Set{}
	for _, requirement := range s.fields.Requirements() {
		if path, err := fieldpath.Parse(requirement.Field); err == nil {
			_ = path.Walk(fieldpath.Root(obj), func(v reflect.Value) error { // A field that is not there is empty.
				values[requirement.Field] = fmt.Sprint(v)
				return nil
			})
		}
	}
	return s.labels.Matches(labels.Set(obj.GetLabels())) && s.fields.Matches(values)
}
