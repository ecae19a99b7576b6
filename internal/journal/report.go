package journal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// shownPaths is how many of the most frequent paths a report has.
const shownPaths = 10

// Report describes one controller. Its JSON form is served to users, so fields may be added but never removed.
type Report struct {
	Name        string         `json:"name"`
	ObserveOnly bool           `json:"observeOnly"`
	Reconciles  uint64         `json:"reconciles"`
	WouldSave   uint64         `json:"wouldSave"`
	Watches     []WatchReport  `json:"watches"`
	Paths       []PlaceReport  `json:"paths"`
	Missed      []PlaceReport  `json:"missed"`
	Latest      []RunReport    `json:"latest"`
	Repeats     []PlaceReport  `json:"repeats"`
	Writes      []WritesReport `json:"writes"`
}

// WatchReport is part of a Report.
type WatchReport struct {
	Name      string `json:"name"`
	Rule      string `json:"rule"`
	Passed    uint64 `json:"passed"`
	Dropped   uint64 `json:"dropped"`
	Postponed uint64 `json:"postponed"`
}

// PlaceReport is part of a Report.
type PlaceReport struct {
	Place
	Count uint64 `json:"count"`
	// Unwatched is set only for a miss.
	Unwatched []string `json:"unwatchedKinds,omitempty"`
}

// RunReport is part of a Report. It omits the text of errors, which may quote a Secret.
type RunReport struct {
	Time    time.Time     `json:"time"`
	Request string        `json:"request"`
	Outcome string        `json:"outcome"`
	Causes  []CauseReport `json:"causes,omitempty"`
}

// CauseReport is part of a Report.
type CauseReport struct {
	Watch     string   `json:"watch,omitempty"`
	Event     Event    `json:"event"`
	Kind      string   `json:"kind,omitempty"`
	Object    string   `json:"object,omitempty"`
	Paths     []string `json:"paths,omitempty"`
	Truncated bool     `json:"truncated,omitempty"`
}

// Reports returns the report of each controller, sorted by name.
func (b *Book) Reports() []Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	reports := []Report{}
	for _, j := range b.journals {
		report := j.report()
		// The page suggests ignoring these paths.
		report.Repeats = slices.DeleteFunc(report.Repeats, func(p PlaceReport) bool { return j.matters(p.Watch, p.Path) })
		reports = append(reports, report)
	}
	slices.SortStableFunc(reports, func(a, b Report) int { return cmp.Compare(a.Name, b.Name) })
	return reports
}

func (j *Journal) report() Report {
	j.mu.Lock()
	defer j.mu.Unlock()
	h := &j.history
	report := Report{
		Name: j.name, ObserveOnly: j.observing, Reconciles: h.runs, WouldSave: h.unwanted,
		Watches: []WatchReport{}, Paths: h.paths.mostFrequent(), Repeats: h.repeats.mostFrequent(), Missed: ranked(h.missed),
		Latest: append([]RunReport{}, h.latest...), Writes: []WritesReport{},
	}
	for i, missed := range report.Missed {
		report.Missed[i].Unwatched = h.unwatched[missed.Place]
	}
	for _, w := range j.watches {
		report.Watches = append(report.Watches,
			WatchReport{w.name, w.rule, w.passed.own.Load(), w.dropped.own.Load(), w.postponed.own.Load()})
	}
	for _, counts := range h.writes {
		report.Writes = append(report.Writes, *counts)
	}
	slices.SortFunc(report.Writes, func(a, b WritesReport) int { return cmp.Compare(a.Kind, b.Kind) })
	return report
}

func (p placeCounts) mostFrequent() []PlaceReport {
	all := ranked(p.counts)
	return all[:min(len(all), shownPaths)]
}

func ranked(counts map[Place]uint64) []PlaceReport {
	reports := []PlaceReport{}
	for place, count := range counts {
		reports = append(reports, PlaceReport{Place: place, Count: count})
	}
	slices.SortFunc(reports, func(a, b PlaceReport) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Watch, b.Watch), cmp.Compare(a.Path, b.Path))
	})
	return reports
}

func keyText(key client.ObjectKey) string { return strings.TrimPrefix(key.String(), "/") }
