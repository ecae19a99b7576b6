package tracking

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
)

// These limits bound the dependencies that accumulate while a request keeps failing or waiting. Past each limit, they
// are replaced by a wider dependency.
const (
	// maxSelections limits the Selects of one object. Past it, the request depends on the whole object.
	maxSelections = 64
	// maxCarried limits the reads beyond twice those of the request's largest reconcile. Past it, the request depends on
	// their whole kinds and namespaces.
	maxCarried = 256
	// maxNamespaces limits those namespaces. Past it, the request depends on every namespace.
	maxNamespaces = 64
)

// dependencies holds the dependencies of one request.
type dependencies struct {
	first *dependency
	size  int32
	// largest is the most reads in one reconcile, counting from the last complete one.
	largest int32
}

// dependency is one read by one request. It is a link in two lists, so that adding and removing it costs the
// same however many there are.
type dependency struct {
	request        *reconcile.Request // the same pointer throughout one reconcile
	narrow         *narrowing         // nil for a plain Get
	bucket         *bucket
	previous, next *dependency // in the bucket
	sibling        *dependency // of the same request
}

// narrowing says which events concern a dependency. At most one of selection and query is set.
type narrowing struct {
	selection *Selection
	query     *query
	// wasSelect is true if this replaced Selects, whose events are never postponed.
	wasSelect bool
}

// selects reports whether the dependency is a Select, or replaced one. The receiver may be nil.
func (n *narrowing) selects() bool { return n != nil && (n.selection != nil || n.wasSelect) }

// bucket holds the dependencies that an event finds under one key.
type bucket struct {
	key   client.ObjectKey
	table *table
	first *dependency
	size  int
}

type table struct {
	compact.Map[client.ObjectKey, *bucket]
	kind *Kind
}

// link adds a dependency. It returns nil if the reconcile has just made the same plain read.
func link(in *table, key client.ObjectKey, request *reconcile.Request, narrow *narrowing) *dependency {
	b := in.Get(key)
	if b == nil {
		b = &bucket{key: key, table: in}
		in.Set(key, b)
	} else if b.first.request == request && b.first.narrow == nil && narrow == nil {
		return nil
	}
	d := &dependency{request: request, narrow: narrow, bucket: b, next: b.first}
	if b.first != nil {
		b.first.previous = d
	}
	b.first = d
	b.size++
	return d
}

func (d *dependency) unlink() {
	b := d.bucket
	if d.previous != nil {
		d.previous.next = d.next
	} else {
		b.first = d.next
	}
	if d.next != nil {
		d.next.previous = d.previous
	}
	if b.size--; b.size == 0 {
		b.table.Delete(b.key)
	}
}

// with adds the reads of a reconcile that was not complete.
func (all dependencies) with(first *dependency, count int32) dependencies {
	if all.largest = max(all.largest, count); all.size > 2*all.largest+maxCarried {
		all.first = widen(all.first)
	}
	all.first, all.size = merge(first, all.first)
	return all
}

// widen replaces the siblings with one list of everything in each of their kinds and namespaces.
func widen(first *dependency) (widened *dependency) {
	type place struct {
		kind      *Kind
		namespace string
	}
	request, places := first.request, map[place]bool{}
	for d := first; d != nil; {
		next, in := d.sibling, d.bucket.table
		if in == &in.kind.objects && in.kind.isOwn(d.bucket.key, *request) { // No list covers the For object.
			d.sibling, widened = widened, d
		} else {
			at := place{in.kind, d.bucket.key.Namespace}
			places[at] = places[at] || d.narrow.selects()
			d.unlink()
		}
		d = next
	}
	for p, wasSelect := range places {
		if len(places) > maxNamespaces {
			p.namespace = ""
		}
		everything := &narrowing{query: &query{}, wasSelect: wasSelect}
		if d := link(&p.kind.lists, client.ObjectKey{Namespace: p.namespace}, request, everything); d != nil {
			d.sibling, widened = widened, d
		}
	}
	return widened
}

// merge joins the lists of siblings. It drops dependencies that another one covers, and those on retired kinds.
func merge(lists ...*dependency) (merged *dependency, size int32) {
	type place struct {
		bucket  *bucket
		query   string
		selects bool
	}
	covered, selections := map[place]bool{}, map[*bucket]int{}
	for _, d := range lists {
		for d != nil {
			next, at := d.sibling, place{bucket: d.bucket, selects: d.narrow.selects()}
			if d.narrow != nil && d.narrow.query != nil {
				at.query = d.narrow.query.String()
			}
			if covered[at] || d.bucket.table.kind.retired {
				d.unlink()
			} else {
				if d.narrow != nil && d.narrow.selection != nil {
					if selections[d.bucket]++; selections[d.bucket] > maxSelections {
						d.narrow = &narrowing{wasSelect: true}
					}
				}
				covered[at] = d.narrow == nil || d.narrow.selection == nil
				d.sibling, merged = merged, d
				size++
			}
			d = next
		}
	}
	return merged, size
}
