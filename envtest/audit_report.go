package envtest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/explain"
)

// Report is what an audit found. It prints as advice. It holds paths, and never values.
type Report struct {
	// Tried counts the edits. Refused counts those of them that the API server rejected or silently dropped.
	Tried, Refused int
	// Wasted are the edits that woke a controller directly, at a path where no edit made it change anything.
	Wasted []Finding
	// Restless are fields that a controller changes on every run. Such changes are no sign of a miss.
	Restless []Finding
	// Diagnoses are those that the operator has when the audit ends. They need builder.Instrument.
	Diagnoses []explain.Diagnosis
	// Problems has one entry for each cause, with its evidence.
	Problems []Problem
	// Tolerated are the errors that a request returned because of an edit that woke it. An invalid value may cause those.
	Tolerated []Problem
	// Incomplete says that the audit could not judge every edit. It ended early, or no request could be forced.
	Incomplete bool
	// Unaudited are the objects that it had not finished by then. They have no Controller and no Path.
	Unaudited []Finding

	contexts       map[problemID]audit.Context
	refusedAt      []Finding
	doubts, unused []string
}

// Finding is a controller and an edited field. Path is empty if the object was deleted.
//
// In [Report.Restless] it is a field that the controller writes. There, an object that comes or goes has no Path, and
// one that is created has no name.
type Finding struct {
	Controller string
	Kind       schema.GroupVersionKind
	Object     client.ObjectKey
	Path       string
}

// Reason is the kind of a [Problem].
type Reason string

const (
	// ReasonMissed says that an edit did not wake a request, and a forced reconcile then had work to do or failed. A
	// watch is missing, or its filter is too narrow.
	ReasonMissed Reason = "Missed"
	// ReasonNotRecreated says that the operator did not make a deleted child again, even in a forced reconcile.
	ReasonNotRecreated Reason = "NotRecreated"
	// ReasonReordered says that a reconciler writes a list in another order from time to time, although nothing changed.
	ReasonReordered Reason = "Reordered"
	// ReasonUnfinished says that a forced reconcile had work to do, although the request had already run and had not
	// asked to run again within a minute. The reconciler needs a second run, not another watch.
	ReasonUnfinished Reason = "Unfinished"
	// ReasonFailed says that a request keeps returning an error. If an edit caused that, it is in [Report.Tolerated].
	ReasonFailed Reason = "Failed"
	// ReasonPanicked says that a reconciler panicked.
	ReasonPanicked Reason = "Panicked"
	// ReasonIrreversible says that the audit could not bring the cluster back after an edit. The audit then stops, and
	// the report names the entry to add to [AuditOptions.Skip].
	ReasonIrreversible Reason = "Irreversible"
	// ReasonSlow says that an edit took longer than [AuditOptions.EditTimeout]. The audit then stops, and the problem
	// names the slowest reconcile.
	ReasonSlow Reason = "Slow"
)

// Problem is one cause, such as an object that a controller reads and does not watch.
type Problem struct {
	Reason     Reason
	Controller string
	// Key is the request concerned, or the first of them if there are several. Controller and Key are empty if an
	// irreversible edit left a difference in the cluster.
	Key client.ObjectKey
	// Edits brought the problem to light. There are none if it was there before the first edit.
	Edits []Finding
	// Changes are what the forced reconcile then did, or what an irreversible edit left behind.
	Changes []Change
	// RequeueAfter is the interval of a poll that would have caught up, if there is one.
	RequeueAfter time.Duration
	// Accepted says that an entry of [AuditOptions.Accept] matches.
	Accepted bool
}

// problemID finds a problem's context, also in a report whose Problems a test has filtered.
type problemID struct {
	reason     Reason
	controller string
	key        client.ObjectKey
	edit       Finding
}

func (p Problem) id() problemID {
	id := problemID{reason: p.Reason, controller: p.Controller, key: p.Key}
	if len(p.Edits) > 0 {
		id.edit = p.Edits[0]
	}
	return id
}

func newReport(found audit.Report) Report {
	findings := func(list []audit.Finding) []Finding {
		return convert(list, func(f audit.Finding) Finding { return Finding(f) })
	}
	r := Report{
		Tried: found.Tried, Refused: found.Refused, Incomplete: len(found.Doubts)+len(found.Unaudited) > 0,
		Unaudited: findings(found.Unaudited), Wasted: findings(found.Wasted), Restless: findings(found.Restless),
		contexts: map[problemID]audit.Context{}, refusedAt: findings(found.RefusedAt),
		doubts: found.Doubts, unused: found.Unused,
	}
	for _, p := range found.Problems {
		problem := Problem{
			Reason: Reason(p.Reason), Controller: p.Controller, Key: p.Key, Edits: findings(p.Edits),
			Changes:      convert(p.Changes, func(c settle.Change) Change { return Change(c) }),
			RequeueAfter: p.RequeueAfter, Accepted: p.Accepted,
		}
		if r.contexts[problem.id()] = p.Context; problem.Reason == ReasonFailed && len(problem.Edits) > 0 {
			r.Tolerated = append(r.Tolerated, problem)
		} else {
			r.Problems = append(r.Problems, problem)
		}
	}
	return r
}

func (r Report) fails() bool {
	return r.Incomplete || slices.ContainsFunc(r.Problems, func(p Problem) bool { return !p.Accepted })
}

// MissNothing matches a [Report] that is complete, and has no problem that is not accepted. It ignores the report's
// other lists.
//
// A report in which no edit was accepted proves nothing, and is an error, under NotTo as well.
func MissNothing() types.GomegaMatcher { return missMatcher{} }

type missMatcher struct{}

func (missMatcher) Match(actual any) (bool, error) {
	report, ok := actual.(Report)
	switch {
	case !ok:
		return false, fmt.Errorf("envtest: MissNothing takes the Report that Audit returns, not %T", actual)
	case !report.fails() && report.Tried == report.Refused:
		return false, errors.New("envtest: the audit got no edit accepted: give it objects that can be updated")
	}
	return !report.fails(), nil
}

func (missMatcher) FailureMessage(actual any) string {
	report, _ := actual.(Report)
	return "Expected the audit to find no problem. " + report.problems()
}

func (missMatcher) NegatedFailureMessage(actual any) string {
	report, _ := actual.(Report)
	return "Expected the audit to find a problem. " + report.problems()
}
