package tracking

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// query is what a List asked for.
type query struct {
	namespace string
	labels    labels.Selector     // nil for any
	fields    fields.Requirements // only those that can be told from a watched object
	text      string              // see String
}

func newQuery(kind *Kind, opts []client.ListOption) *query {
	asked := (&client.ListOptions{}).ApplyOptions(opts)
	q := &query{namespace: asked.Namespace}
	if asked.LabelSelector != nil {
		q.labels = asked.LabelSelector.DeepCopySelector()
	}
	if asked.FieldSelector != nil {
		q.fields = slices.DeleteFunc(asked.FieldSelector.Requirements(), func(r fields.Requirement) bool {
			return r.Operator == selection.NotEquals || kind.extractor(r.Field) == nil
		})
	}
	return q
}

// String is the same for queries that match alike. The tracker's lock is held.
func (q *query) String() string {
	if q.text == "" {
		_, selectable := q.requirements()
		q.text = fmt.Sprint(q.namespace, " ", selectable, " ", q.labels, " ", q.fields)
	}
	return q.text
}

func (q *query) requirements() (labels.Requirements, bool) {
	if q.labels == nil {
		return nil, true
	}
	return q.labels.Requirements()
}

// matches reports whether obj matches the query. It does not check the namespace, because the bucket does.
func (q *query) matches(kind *Kind, obj client.Object) bool {
	if obj == nil || q.labels != nil && !q.labels.Matches(labels.Set(obj.GetLabels())) {
		return false
	}
	return !slices.ContainsFunc(q.fields, func(r fields.Requirement) bool {
		return !slices.Contains(kind.extractor(r.Field)(obj), r.Value)
	})
}

func keyAnchor(key string) string            { return "label " + key }
func labelAnchor(key, value string) string   { return "label " + key + "=" + value }
func fieldAnchor(field, value string) string { return "field " + field + "=" + value }

// anchors returns the keys under which to store a query. It uses the least used of the query's requirements, so that an
// event looks only at queries that it may match. A requirement with several values has one anchor for each. The caller
// holds the tracker's lock.
func (k *Kind) anchors(q *query) []string {
	var choices [][]string
	requirements, _ := q.requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			var names []string
			for _, value := range r.ValuesUnsorted() {
				names = append(names, labelAnchor(r.Key(), value))
			}
			choices = append(choices, names)
		case selection.Exists, selection.GreaterThan, selection.LessThan:
			choices = append(choices, []string{keyAnchor(r.Key())})
		}
	}
	for _, r := range q.fields {
		choices = append(choices, []string{fieldAnchor(r.Field, r.Value)})
		if !slices.Contains(k.listedFields, r.Field) {
			k.listedFields = append(k.listedFields, r.Field)
		}
	}
	if len(choices) == 0 {
		return []string{""}
	}
	size := func(names []string) (total int) {
		for _, name := range names {
			total++
			if b := k.lists.Get(client.ObjectKey{Namespace: q.namespace, Name: name}); b != nil {
				total += b.size
			}
		}
		return total
	}
	return slices.MinFunc(choices, func(a, b []string) int { return size(a) - size(b) })
}

// anchorsOf names every bucket in which a query that matches obj may be.
func (k *Kind) anchorsOf(obj client.Object, listedFields []string) []string {
	names := []string{""}
	for key, value := range obj.GetLabels() {
		names = append(names, keyAnchor(key), labelAnchor(key, value))
	}
	for _, field := range listedFields {
		for _, value := range k.extractor(field)(obj) {
			names = append(names, fieldAnchor(field, value))
		}
	}
	return names
}

func (k *Kind) extractor(field string) client.IndexerFunc {
	switch {
	case !k.Live:
		return k.tracker.cache.Indexer(k.Object, k.gvk, field)
	case field == "metadata.name":
		return func(obj client.Object) []string { return []string{obj.GetName()} }
	}
	return nil
}
