package journal

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quietwatch/quietwatch/internal/metrics"
)

// Limits for one controller.
const (
	keptRuns  = 20
	keptPaths = 200
)

// Place is a path in the objects of one watch. The path is empty where an event shows none.
type Place struct {
	Watch string `json:"watch"`
	Path  string `json:"path"`
}

type history struct {
	runs, unwanted uint64
	latest         []RunReport // the newest first
	paths, repeats placeCounts
	missed         map[Place]uint64
	unwatched      map[Place][]string // the kinds that the latest miss at the place read
	writes         map[schema.GroupKind]*WritesReport
}

func (h *history) record(r *Run, outcome string) {
	report := RunReport{Time: r.began, Request: keyText(r.request.NamespacedName), Outcome: outcome}
	for _, c := range r.Causes() {
		report.Causes = append(report.Causes, CauseReport{
			Watch: c.Watch, Event: c.Event, Kind: c.Kind.Kind, Object: keyText(c.Object),
			Paths: c.Paths, Truncated: c.Truncated,
		})
		for _, path := range c.Paths {
			h.paths.count(Place{c.Watch, path})
		}
	}
	h.latest = slices.Insert(h.latest[:min(len(h.latest), keptRuns-1)], 0, report)
}

type placeCounts struct{ counts map[Place]uint64 }

// count counts a place. At the limit it forgets the rarest one, because map keys allow any number of paths.
func (p *placeCounts) count(place Place) {
	if p.counts == nil {
		p.counts = map[Place]uint64{}
	}
	if _, known := p.counts[place]; !known && len(p.counts) == keptPaths {
		delete(p.counts, slices.MinFunc(slices.Collect(maps.Keys(p.counts)), func(a, b Place) int {
			return cmp.Compare(p.counts[a], p.counts[b])
		}))
	}
	p.counts[place]++
}

// Missed records that a reconcile that the rules would have prevented changed something, and that it read these
// unwatched kinds. It returns the places that had no miss before.
func (r *Run) Missed(unwatched []string) (news []Place) {
	j, places, watches := r.journal, sets.New[Place](), sets.New[string]()
	for _, c := range r.dropped() {
		if watches.Insert(c.Watch); len(c.Paths) == 0 {
			places.Insert(Place{Watch: c.Watch})
		}
		for _, path := range c.Paths {
			places.Insert(Place{c.Watch, path})
		}
	}
	for watch := range watches {
		metrics.MissedWakes.WithLabelValues(j.name, watch).Inc()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.history.missed == nil {
		j.history.missed, j.history.unwatched = map[Place]uint64{}, map[Place][]string{}
	}
	for place := range places {
		if _, known := j.history.missed[place]; !known && len(j.history.missed) >= keptPaths {
			place.Path = ""
		}
		j.history.unwatched[place] = unwatched
		if j.history.missed[place]++; j.history.missed[place] == 1 {
			news = append(news, place)
		}
	}
	return news
}
