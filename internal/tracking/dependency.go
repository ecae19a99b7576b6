package tracking

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
)

// These bound what piles up while a request keeps failing or waiting. Past each, it depends on something wider.
const (
	// maxSelections is for the Selects of one object. Then the whole object counts.
	maxSelections = 64
	// maxCarried is for the reads beyond twice those of its largest run. Then their kinds and namespaces count.
	maxCarried = 256
	// maxNamespaces is for those namespaces. Then every namespace counts.
	maxNamespaces = 64
)

// dependencies are those of one request.
type dependencies struct {
	first *dependency
	size  int32
	// largest is the size of its largest run, from the last complete one on.
	largest int32
}

// dependency is one read by one request. It is a link in two lists, so that adding and removing it costs the
// same however many there are.
type dependency struct {
	request        *reconcile.Request // the same pointer throughout one run
	narrow         *narrowing         // nil for a plain Get
	bucket         *bucket
	previous, next *dependency // in the bucket
	sibling        *dependency // of the same request
}

// narrowing says which events concern a dependency. At most one of selection and query is set.
type narrowing struct {
	selection *Selection
	query     *query
	// noise says that it has taken the place of Selects, which may have asked for noise.
	noise bool
}

// selects reports whether it is a Select, or stands for one. N may be nil.
func (n *narrowing) selects() bool { return n != nil && (n.selection != nil || n.noise) }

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

// link returns nil if the run has just made the same plain read.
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

// with adds the reads of a run that was not complete.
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
	for p, noise := range places {
		if len(places) > maxNamespaces {
			p.namespace = ""
		}
		everything := &narrowing{query: &query{}, noise: noise}
		if d := link(&p.kind.lists, client.ObjectKey{Namespace: p.namespace}, request, everything); d != nil {
			d.sibling, widened = widened, d
		}
	}
	return widened
}

// merge returns the siblings of both lists as one, less those that another covers, and those on retired kinds.
func merge(lists ...*dependency) (merged *dependency, size int32) {
	type place struct {
		bucket *bucket
		query  string
		noise  bool
	}
	covered, selections := map[place]bool{}, map[*bucket]int{}
	for _, d := range lists {
		for d != nil {
			next, at := d.sibling, place{bucket: d.bucket, noise: d.narrow.selects()}
			if d.narrow != nil && d.narrow.query != nil {
				at.query = d.narrow.query.String()
			}
			if covered[at] || d.bucket.table.kind.retired {
				d.unlink()
			} else {
				if d.narrow != nil && d.narrow.selection != nil {
					if selections[d.bucket]++; selections[d.bucket] > maxSelections {
						d.narrow = &narrowing{noise: true}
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
