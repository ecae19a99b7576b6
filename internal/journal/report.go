package journal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/diagnosis"
)

// These say how many of the most frequent paths a report has.
const (
	shownPaths    = 10
	shownEvidence = 30
)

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

	Diagnoses []DiagnosisReport `json:"diagnoses"`
	Proposals []Proposal        `json:"proposals"`
	Evidence  []EvidenceReport  `json:"evidence"`
}

// DiagnosisReport is part of a Report.
type DiagnosisReport struct {
	Reason  diagnosis.Reason `json:"reason"`
	Request string           `json:"request"`
	Kind    string           `json:"kind"`
	Path    string           `json:"path"`
	Manager string           `json:"manager,omitempty"`
	Count   int              `json:"count"`
	Problem string           `json:"problem"`
	Fix     string           `json:"fix"`
}

// EvidenceReport is part of a Report.
type EvidenceReport struct {
	Place
	Reconciles uint64 `json:"reconciles"`
	Worked     uint64 `json:"worked"`
	Postponed  uint64 `json:"postponed"`
	// Harmless is true if the path has never been seen to have an effect.
	Harmless bool `json:"harmless"`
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

// Diagnoses returns those of all controllers.
func (b *Book) Diagnoses() (all []diagnosis.Diagnosis) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, j := range b.journals {
		all = append(all, j.detector.List()...)
	}
	return all
}

// Reports returns the report of each controller, sorted by name. The writes of no known controller come last.
func (b *Book) Reports() []Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	reports := []Report{}
	for _, j := range b.journals {
		report := j.report()
		for _, d := range j.detector.List() {
			report.Diagnoses = append(report.Diagnoses, DiagnosisReport{
				d.Reason, keyText(d.Request), d.Kind.String(), d.Path, d.Manager, d.Count, d.Problem(), d.Fix(),
			})
		}
		reports = append(reports, report)
	}
	slices.SortStableFunc(reports, func(a, b Report) int { return cmp.Compare(a.Name, b.Name) })
	if b.unnamed != nil {
		if report := b.unnamed.report(); len(report.Writes) > 0 {
			reports = append(reports, report)
		}
	}
	return reports
}

func (j *Journal) report() Report {
	j.mu.Lock()
	defer j.mu.Unlock()
	h, e := &j.history, &j.evidence
	report := Report{
		Name: j.name, ObserveOnly: j.observing, Reconciles: h.runs, WouldSave: h.unwanted,
		Watches: []WatchReport{}, Latest: append([]RunReport{}, h.latest...), Writes: j.writesReport(),
		Diagnoses: []DiagnosisReport{}, Proposals: []Proposal{}, Evidence: []EvidenceReport{}, Missed: []PlaceReport{},
		Paths:   e.mostFrequent(func(p place, r *record) (uint64, bool) { return r.reconciles, p.class > noise }),
		Repeats: e.mostFrequent(func(_ place, r *record) (uint64, bool) { return r.postponed, r.harmless() }),
	}
	for _, w := range j.watches {
		report.Watches = append(report.Watches,
			WatchReport{w.name, w.rule, w.passed.own.Load(), w.dropped.own.Load(), w.postponed.own.Load()})
		if proposal, found := e.propose(w); found {
			report.Proposals = append(report.Proposals, proposal)
		}
	}
	for _, p := range e.ranked(func(p place, r *record) (uint64, bool) { return r.reconciles, p.class > pathless }) {
		if r := e.records[p]; len(report.Evidence) < shownEvidence {
			report.Evidence = append(report.Evidence,
				EvidenceReport{p.public(), r.reconciles, r.worked, r.postponed, r.harmless()})
		}
	}
	missed := e.ranked(func(_ place, r *record) (uint64, bool) { return r.missed, true })
	guilt := func(p place) float64 {
		if r := e.records[p]; r.proven {
			return 1 + r.likelihood()
		}
		return e.records[p].likelihood()
	}
	slices.SortStableFunc(missed, func(a, b place) int { return cmp.Compare(guilt(b), guilt(a)) })
	for _, p := range missed {
		report.Missed = append(report.Missed, PlaceReport{p.public(), e.records[p].missed, e.records[p].unwatched})
	}
	return report
}

// measure returns a count of a place, and whether the place is of interest.
type measure func(place, *record) (uint64, bool)

// ranked returns the places of interest whose count is not zero, with the highest count first.
func (e *evidence) ranked(count measure) (places []place) {
	counts := map[place]uint64{}
	for p, r := range e.records {
		if n, wanted := count(p, r); wanted && n > 0 {
			places, counts[p] = append(places, p), n
		}
	}
	slices.SortFunc(places, func(a, b place) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.watch.name, b.watch.name), cmp.Compare(a.path, b.path))
	})
	return places
}

func (e *evidence) mostFrequent(count measure) []PlaceReport {
	reports, places := []PlaceReport{}, e.ranked(count)
	for _, p := range places[:min(len(places), shownPaths)] {
		n, _ := count(p, e.records[p])
		reports = append(reports, PlaceReport{Place: p.public(), Count: n})
	}
	return reports
}

func keyText(key client.ObjectKey) string { return strings.TrimPrefix(key.String(), "/") }
