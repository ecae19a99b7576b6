package intercept

import (
	"fmt"
	"reflect"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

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
	own, o := c.byKind[kind], c.options
	var shared cache.Config // A namespace of ByObject falls back to the entry of that name in DefaultNamespaces.
	if _, listed := c.namespaces(kind)[namespace]; listed && namespaced {
		shared = o.DefaultNamespaces[namespace]
	} else if namespaced {
		shared = o.DefaultNamespaces[cache.AllNamespaces]
	}
	return selectors{
		labels: firstSet(config.LabelSelector, own.Label, shared.LabelSelector, o.DefaultLabelSelector, labels.Everything()),
		fields: firstSet(config.FieldSelector, own.Field, shared.FieldSelector, o.DefaultFieldSelector, fields.Everything()),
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

// Selects reports whether obj is within the cache's namespaces and selectors. It is true if that is not known.
func (c *Cache) Selects(kind schema.GroupVersionKind, obj client.Object, namespaced bool) bool {
	selected, _ := c.selects(kind, obj, namespaced)
	return selected
}

// Selects is like the method of Cache. Sure is false if the informer may not hold an object that counts as selected.
func (i *Informer) Selects(obj client.Object) (selected, sure bool) {
	return i.cache.selects(i.key.Kind, obj, obj.GetNamespace() != "")
}

// HoldsAll reports whether the informer is known to hold every object of its kind in the namespace.
func (i *Informer) HoldsAll(namespace string) bool {
	return i.cache != nil && !i.cache.custom && i.cache.Covers(i.key.Kind, namespace, namespace != "")
}

func (c *Cache) selects(kind schema.GroupVersionKind, obj client.Object, namespaced bool) (selected, sure bool) {
	if c == nil {
		return true, false
	}
	s, ok := c.selectorsIn(kind, obj.GetNamespace(), namespaced)
	if !ok {
		return false, true
	}
	// A Scale has other labels and fields than its object.
	if _, scale := obj.(*autoscalingv1.Scale); scale || obj.GetObjectKind().GroupVersionKind().Kind == "Scale" {
		return true, !c.custom && s.empty()
	}
	selected, sure = c.matches(kind, obj, s.fields)
	selected = selected && s.labels.Matches(labels.Set(obj.GetLabels()))
	return selected, sure && !c.custom || !selected
}

// matches evaluates a field selector, which may be nil. A field that it cannot evaluate matches, and clears known.
func (c *Cache) matches(kind schema.GroupVersionKind, obj client.Object, s fields.Selector) (matches, known bool) {
	matches, known = true, true
	for _, r := range firstSet(s, fields.Everything()).Requirements() {
		value, found := c.fieldOf(kind, obj, r.Field)
		matches, known = matches && (!found || (value == r.Value) != (r.Operator == selection.NotEquals)), known && found
	}
	return matches, known
}

// fieldOf returns the value of a field in a selector. Some fields of built-in kinds are not paths, such as a Job's
// status.successful.
func (c *Cache) fieldOf(kind schema.GroupVersionKind, obj client.Object, field string) (value string, known bool) {
	path, err := fieldpath.Parse(field)
	if err != nil || object.IsMetadata(obj) && !path.InMetadata() {
		return "", false
	}
	if typed := (object.InformerKey{Kind: kind}).New(c.options.Scheme); typed != nil {
		switch t, err := path.Resolve(typed); {
		case err != nil:
			return "", false
		case t != nil && t.Kind() == reflect.Bool:
			value = "false"
		case t != nil && fieldpath.Indirect(t).Kind() == reflect.Struct:
			return "", false
		}
	}
	_ = path.Walk(fieldpath.Root(obj), func(v reflect.Value) error { // A field that is not there is empty.
		value = fmt.Sprint(v)
		return nil
	})
	return value, true
}
