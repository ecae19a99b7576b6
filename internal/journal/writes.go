package journal

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quietwatch/quietwatch/internal/metrics"
)

// keptKinds is how many kinds have their writes counted separately. Further kinds share one row without a name.
const keptKinds = 100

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

// WritesReport is part of a Report.
type WritesReport struct {
	Kind      string `json:"kind"`
	Changed   uint64 `json:"changed"`
	Unchanged uint64 `json:"unchanged"`
	Skipped   uint64 `json:"skipped"`
	Refused   uint64 `json:"refused"`
	Conflict  uint64 `json:"conflict"`
	Failed    uint64 `json:"failed"`
}

// Wrote counts a write.
func (j *Journal) Wrote(kind schema.GroupKind, result WriteResult) {
	metrics.Writes.WithLabelValues(j.name, string(result)).Inc()
	j.mu.Lock()
	defer j.mu.Unlock()
	h := &j.history
	if h.writes == nil {
		h.writes = map[schema.GroupKind]*WritesReport{}
	}
	if h.writes[kind] == nil && len(h.writes) >= keptKinds {
		kind = schema.GroupKind{}
	}
	if h.writes[kind] == nil {
		h.writes[kind] = &WritesReport{Kind: kind.String()}
	}
	switch counts := h.writes[kind]; result {
	case Changed:
		counts.Changed++
	case Unchanged:
		counts.Unchanged++
	case Skipped:
		counts.Skipped++
	case Refused:
		counts.Refused++
	case Conflict:
		counts.Conflict++
	case Failed:
		counts.Failed++
	}
}
