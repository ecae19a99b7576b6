package journal

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// keptRuns is how many of a controller's latest reconciles are shown.
const keptRuns = 20

// Place is a path in the objects of one watch. The path is empty where an event shows none.
type Place struct {
	Watch string `json:"watch"`
	Path  string `json:"path"`
}

type history struct {
	runs, unwanted uint64
	latest         []RunReport // the newest first
}

func (h *history) record(r *Run, outcome string) {
	report := RunReport{Time: r.Began, Request: keyText(r.request.NamespacedName), Outcome: outcome}
	for _, c := range r.Causes() {
		report.Causes = append(report.Causes, CauseReport{
			Watch: c.Watch, Event: c.Event, Kind: c.Kind.Kind, Object: keyText(c.Object),
			Paths: c.Paths, Truncated: c.Truncated,
		})
	}
	h.latest = slices.Insert(h.latest[:min(len(h.latest), keptRuns-1)], 0, report)
}

// Missed records that a reconcile that the rules would have prevented changed something, and that it read these
// unwatched kinds. It returns the places that had no miss before. Call it before End.
func (r *Run) Missed(unwatched []string) (news []Place) {
	j, places := r.journal, r.dropped()
	j.mu.Lock()
	defer j.mu.Unlock()
	e := &j.evidence
	alone := !slices.ContainsFunc(places, func(p place) bool { return p.watch != places[0].watch })
	unproven := func(p place) bool { return e.records[p] == nil || !e.records[p].proven }
	if proven := slices.DeleteFunc(slices.Clone(places), unproven); len(proven) > 0 && !alone {
		places = proven
	}
	watches := sets.New[*Watch]()
	for _, p := range e.blame(places) {
		record := e.record(p)
		record.proven, record.unwatched = record.proven || alone, unwatched
		if record.missed++; record.missed == 1 {
			news = append(news, p.public())
		}
		watches.Insert(p.watch)
	}
	for w := range watches {
		w.missed.Inc()
	}
	return news
}
