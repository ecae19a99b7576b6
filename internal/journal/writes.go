package journal

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quietwatch/quietwatch/internal/metrics"
)

// keptWrites is how many pairs of a kind and a verb are counted separately. Further kinds have no name.
const keptWrites = 400

// WriteResult is the result of a write. It is used as a metric label.
type WriteResult string

// The results.
const (
	Changed   WriteResult = "changed"
	Unchanged WriteResult = "unchanged"
	Skipped   WriteResult = "skipped"
	Refused   WriteResult = "refused"
	Conflict  WriteResult = "conflict"
	Failed    WriteResult = "failed"
)

// resultsOf has the results that each verb can have.
var resultsOf = map[string][]WriteResult{
	"create": {Changed, Skipped, Refused, Conflict, Failed},
	"update": {Changed, Unchanged, Skipped, Conflict, Failed},
	"patch":  {Changed, Unchanged, Skipped, Conflict, Failed},
	"delete": {Changed, Unchanged, Skipped, Refused, Conflict, Failed},
}

// WriteCounts is part of a Report.
type WriteCounts struct {
	Changed   uint64 `json:"changed"`
	Unchanged uint64 `json:"unchanged"`
	Skipped   uint64 `json:"skipped"`
	Refused   uint64 `json:"refused"`
	Conflict  uint64 `json:"conflict"`
	Failed    uint64 `json:"failed"`
}

func (c *WriteCounts) of(result WriteResult) *uint64 {
	switch result {
	case Changed:
		return &c.Changed
	case Unchanged:
		return &c.Unchanged
	case Skipped:
		return &c.Skipped
	case Refused:
		return &c.Refused
	case Conflict:
		return &c.Conflict
	}
	return &c.Failed
}

// WritesReport is part of a Report.
type WritesReport struct {
	Kind string `json:"kind"`
	WriteCounts
	Verbs []VerbReport `json:"verbs"`
}

// VerbReport is part of a Report.
type VerbReport struct {
	Verb string `json:"verb"`
	WriteCounts
}

type writeKey struct {
	kind schema.GroupKind
	verb string
}

type writeCounters struct {
	WriteCounts
	metrics map[WriteResult]prometheus.Counter
}

// ExpectWrites makes the metrics of a kind start at zero.
func (j *Journal) ExpectWrites(kind schema.GroupKind) {
	for verb, results := range resultsOf {
		for _, result := range results {
			metrics.Writes.WithLabelValues(j.name, kind.String(), verb, string(result))
		}
	}
}

// Wrote counts a write.
func (j *Journal) Wrote(kind schema.GroupKind, verb string, result WriteResult) {
	j.mu.Lock()
	defer j.mu.Unlock()
	key := writeKey{kind, verb}
	if j.writes[key] == nil && len(j.writes) >= keptWrites {
		key.kind = schema.GroupKind{}
	}
	counters := j.writes[key]
	if counters == nil {
		counters = &writeCounters{metrics: map[WriteResult]prometheus.Counter{}}
		j.writes[key] = counters
		j.ExpectWrites(key.kind)
	}
	if counters.metrics[result] == nil {
		counters.metrics[result] = metrics.Writes.WithLabelValues(j.name, key.kind.String(), verb, string(result))
	}
	counters.metrics[result].Inc()
	*counters.of(result)++
}

func (j *Journal) writesReport() []WritesReport {
	reports := []WritesReport{}
	for key, counters := range j.writes {
		i := slices.IndexFunc(reports, func(r WritesReport) bool { return r.Kind == key.kind.String() })
		if i < 0 {
			i, reports = len(reports), append(reports, WritesReport{Kind: key.kind.String()})
		}
		r := &reports[i]
		for result := range counters.metrics {
			*r.of(result) += *counters.of(result)
		}
		r.Verbs = append(r.Verbs, VerbReport{key.verb, counters.WriteCounts})
		slices.SortFunc(r.Verbs, func(a, b VerbReport) int { return cmp.Compare(a.Verb, b.Verb) })
	}
	slices.SortFunc(reports, func(a, b WritesReport) int { return cmp.Compare(a.Kind, b.Kind) })
	return reports
}
