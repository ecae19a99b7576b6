package postpone

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

const (
	// A path matters if more than one in so many of the reconciles that covered it did work.
	mattersAbove = 100
	// halfLife is the time in which evidence loses half of its weight.
	halfLife = time.Hour
	// kept is how long the evidence for a path stays after its last change.
	kept = 8 * halfLife
	// maxRecords limits the table, because map keys allow any number of paths. A path that finds no room matters.
	maxRecords = 4096
)

// place is a path in the objects of one watch.
type place struct{ watch, path, condition string }

func placeOf(u Update, change compare.Change) place {
	return place{u.Watch.Name, change.Text, change.Condition}
}

// record is the evidence for one place. A nil record has found no room in the table.
type record struct {
	covered, worked float64       // reconciles, by their weight at the time weighed
	weighed         time.Duration // on the Postponer's clock
	changed         time.Duration
}

func (r *record) matters() bool { return r == nil || r.worked*mattersAbove > r.covered }

func (r *record) fade(now time.Duration) {
	weight := math.Exp2(-float64(now-r.weighed) / float64(halfLife))
	r.covered, r.worked, r.weighed = r.covered*weight, r.worked*weight, now
}

// table is a controller's evidence.
type table struct{ compact.Map[place, *record] }

// records returns a record for each of the update's changes.
func (t *table) records(u Update, now time.Duration) []*record {
	records := make([]*record, len(u.Changes))
	for i, change := range u.Changes {
		at := placeOf(u, change)
		if records[i] = t.Get(at); records[i] == nil && t.Len() < maxRecords {
			records[i] = &record{}
			t.Set(at, records[i])
		}
		if records[i] != nil {
			records[i].changed = now
		}
	}
	return records
}

// credit counts a reconcile for the paths that it covered. If some of them matter already, its work belongs to those
// that lead to work at least half as often as the best of them. Otherwise a heartbeat that always comes with the real
// cause would keep its share for ever.
func credit(covered []*record, worked bool, now time.Duration) {
	best := 0.0
	for _, r := range covered {
		if r != nil && r.matters() {
			best = max(best, r.worked/r.covered)
		}
	}
	for _, r := range covered {
		if r == nil {
			continue
		}
		if r.fade(now); worked && (best == 0 || r.matters() && 2*r.worked >= best*r.covered) {
			r.worked++
		}
		r.covered++
	}
}

// sweep drops the records that have faded. If the table is full, it also drops the half with the least evidence.
func (t *table) sweep(now time.Duration) {
	for at, r := range t.All() {
		if r.fade(now); now-r.changed >= kept {
			t.Delete(at)
		}
	}
	if t.Len() == maxRecords {
		byWeight := func(a, b place) int { return cmp.Compare(t.Get(a).covered, t.Get(b).covered) }
		for _, at := range slices.SortedFunc(maps.Keys(t.All()), byWeight)[:maxRecords/2] {
			t.Delete(at)
		}
	}
}
