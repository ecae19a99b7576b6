package journal

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

const (
	// keptPlaces limits a controller's evidence, because map keys allow any number of paths.
	keptPlaces = 500
	// maxPlaces is how many are kept among the causes of one reconcile.
	maxPlaces = 128
)

// class is what sort of path a place has. In a reconcile with several, a higher class is the likelier cause of work.
type class uint8

const (
	pathless class = iota // the event has no path
	noise
	ordinary
	essential // no rule should ignore it: the For object's spec, or a path of a lifecycle event
)

// place is a path in the objects of one watch.
type place struct {
	watch *Watch
	path  string
	class class
}

func (p place) public() Place { return Place{p.watch.name, p.path} }

func (w *Watch) placeOf(c compare.Change) place {
	switch {
	case c.Noise:
		return place{w, c.Text, noise}
	case isLifecycle(c.Path), w.Primary && !c.In("status") && !c.In("metadata"):
		return place{w, c.Text, essential}
	}
	return place{w, c.Text, ordinary}
}

func isLifecycle(p fieldpath.Path) bool {
	if len(p) == 1 { // The whole status or metadata has come or gone, or is out of sight.
		return p.Is("status") || p.Is("metadata")
	}
	if name := p[1].Name; p.InMetadata() {
		return name != "labels" && name != "annotations" || len(p) == 2 || object.IsOwnName(p[2].Name)
	}
	return false
}

// record is the evidence for one place, since the process started. The postponer's own evidence fades, which is right
// for a delay. But a rule drops events for good, so one case of work must be remembered for good.
type record struct {
	reconciles uint64 // that it was a cause of
	worked     uint64 // those whose work it is blamed for
	postponed  uint64 // events
	doubtful   bool   // it may have led to work, an error or a requeue, even if it was not blamed

	missed    uint64 // see Run.Missed
	proven    bool   // in one of those, no other watch had an event
	unwatched []string
}

// likelihood estimates how often the place leads to work. It is one half for a place with no evidence.
func (r *record) likelihood() float64 {
	if r == nil {
		return 0.5
	}
	return float64(r.worked+1) / float64(r.reconciles+2)
}

func (r *record) hasWorked() bool { return r != nil && r.worked > 0 }

func (r *record) harmless() bool { return r != nil && r.worked == 0 && r.missed == 0 && !r.doubtful }

// evidence is guarded by the journal's lock.
type evidence struct {
	records map[place]*record
	idle    map[string]*idleCauses
	// partial is true if the cause of some work could not be recorded.
	partial bool
}

// record returns a place's record. At the limit, it forgets the rarest harmless one, or else returns a loose record.
func (e *evidence) record(p place) *record {
	if r := e.records[p]; r != nil {
		return r
	}
	r := &record{}
	if len(e.records) >= keptPlaces && p.class != pathless {
		harmless := slices.DeleteFunc(slices.Collect(maps.Keys(e.records)), func(p place) bool {
			return !e.records[p].harmless()
		})
		if len(harmless) == 0 {
			e.partial = true
			return e.record(place{watch: p.watch})
		}
		delete(e.records, slices.MinFunc(harmless, func(a, b place) int {
			return cmp.Compare(e.records[a].reconciles, e.records[b].reconciles)
		}))
	}
	e.records[p] = r
	return r
}

// blame returns the likeliest causes of a reconcile's work, the likeliest first.
func (e *evidence) blame(places []place) []place {
	if len(places) == 0 {
		return nil
	}
	highest := slices.MaxFunc(places, func(a, b place) int { return cmp.Compare(a.class, b.class) }).class
	places = slices.DeleteFunc(slices.Clone(places), func(p place) bool { return p.class < min(highest, ordinary) })
	slices.SortStableFunc(places, func(a, b place) int {
		return cmp.Compare(e.records[b].likelihood(), e.records[a].likelihood())
	})
	best := e.records[places[0]]
	places = slices.DeleteFunc(places, func(p place) bool {
		r := e.records[p]
		return 2*r.likelihood() < best.likelihood() || best.hasWorked() && !r.hasWorked()
	})
	if slices.ContainsFunc(places, func(p place) bool { return p.class == essential }) {
		places = slices.DeleteFunc(places, func(p place) bool { return p.class < essential })
	}
	return places
}

// Effect is what a reconcile has done.
type Effect struct {
	Worked bool
	// Conflict is true if a write has met one. The retry then shows whether there was work.
	Conflict bool
	// Unclear is true after an error, and after a write that is no work but may still have been needed.
	Unclear bool
}

// weigh counts a reconcile for its causes.
func (e *evidence) weigh(r *Run, effect Effect, next Event, after time.Duration) {
	p := r.pending
	// Asking for a requeue, or for a much earlier one, is an effect too, which may turn into work later.
	active := effect.Worked || effect.Unclear || effect.Conflict ||
		next != "" && next != Drift &&
			(r.earlier.event == "" || r.earlier.event == Drift || 2*after < time.Until(r.earlier.due))
	var blamed []place
	explained := p.pathless
	if active && !explained {
		blamed = e.blame(p.places)
		explained = len(blamed) > 0 && (blamed[0].class == essential ||
			e.records[blamed[0]].hasWorked() && e.records[blamed[0]].likelihood() >= 0.25)
		e.partial = e.partial || p.overflow
	}
	for _, at := range p.places {
		record, guilty := e.record(at), slices.Contains(blamed, at)
		if record.reconciles++; guilty && effect.Worked && (!r.Timer || r.earlier.conflicted != nil) {
			record.worked++
		}
		// The time of a condition moves with its status. That is no reason to distrust a heartbeat.
		comesAlong := at.class == noise && len(blamed) > 0 && blamed[0].class > noise
		record.doubtful = record.doubtful || guilty || active && !explained && !comesAlong
	}
	if !active && !p.pathless && !p.overflow && !p.dropped && !r.Timer {
		e.countIdle(p.places)
	}
}
