package tracking

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
)

// maxSelections bounds the Selects of one object that pile up while a request keeps failing. Past it, the
// request depends on the whole object.
const maxSelections = 64

// dependency is one read by one request. It is a link in two lists, so that adding and removing it costs the
// same however many there are.
type dependency struct {
	request        *reconcile.Request // the same pointer throughout one run
	narrow         *narrowing         // nil for a plain Get
	bucket         *bucket
	previous, next *dependency // in the bucket
	sibling        *dependency // of the same request
}

// narrowing is what less than a whole object's change concerns a dependency. One field is set.
type narrowing struct {
	selection *Selection
	query     *query
}

// bucket holds the dependencies that an event finds under one key.
type bucket struct {
	key   client.ObjectKey
	table *table
	first *dependency
	size  int
}

type table = compact.Map[client.ObjectKey, *bucket]

// link returns nil if the run has just made the same plain read.
func link(in *table, key client.ObjectKey, request *reconcile.Request, narrow *narrowing) *dependency {
	b := in.Get(key)
	if b == nil {
		b = &bucket{key: key, table: in}
		in.Set(key, b)
	} else if b.first.request == request && b.first.narrow == nil {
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

// merge returns the siblings of both lists as one, less those that another covers.
func merge(lists ...*dependency) (merged *dependency) {
	type place struct {
		bucket *bucket
		query  string
	}
	covered, selections := map[place]bool{}, map[*bucket]int{}
	for _, d := range lists {
		for d != nil {
			next, at := d.sibling, place{bucket: d.bucket}
			if d.narrow != nil && d.narrow.query != nil {
				at.query = d.narrow.query.String()
			}
			if covered[at] {
				d.unlink()
			} else {
				if d.narrow != nil && d.narrow.selection != nil {
					if selections[d.bucket]++; selections[d.bucket] > maxSelections {
						d.narrow = nil
					}
				}
				covered[at] = d.narrow == nil || d.narrow.query != nil
				d.sibling, merged = merged, d
			}
			d = next
		}
	}
	return merged
}
