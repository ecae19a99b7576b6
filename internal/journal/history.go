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
	report := RunReport{Time: r.Began, Request: keyText(r.request.NamespacedName), Outcome: outcome}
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
		if len(c.Paths) == 0 {
			places.Insert(Place{Watch: c.Watch})
		}
		for _, path := range c.Paths {
			places.Insert(Place{c.Watch, path})
		}
	}
	// As in the evidence, the work belongs to the paths that matter already, if there are any.
	guilty := places.Clone()
	maps.DeleteFunc(guilty, func(p Place, _ sets.Empty) bool { return p.Path != "" && !j.matters(p.Watch, p.Path) })
	if slices.ContainsFunc(guilty.UnsortedList(), func(p Place) bool { return p.Path != "" }) {
		places = guilty
	}
	for place := range places {
		watches.Insert(place.Watch)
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
