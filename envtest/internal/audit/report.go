package audit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

// Reason mirrors envtest.Reason.
type Reason string

// These are in the order of the report.
const (
	Panicked     Reason = "Panicked"
	Missed       Reason = "Missed"
	NotRecreated Reason = "NotRecreated"
	Reordered    Reason = "Reordered"
	Unfinished   Reason = "Unfinished"
	Irreversible Reason = "Irreversible"
	Slow         Reason = "Slow"
	Failed       Reason = "Failed"
)

var reasons = []Reason{Panicked, Missed, NotRecreated, Reordered, Unfinished, Irreversible, Slow, Failed}

// Report holds what envtest.Report documents, and what that only prints.
type Report struct {
	Tried, Refused              int
	Wasted, Restless, Unaudited []Finding
	Problems                    []Problem

	RefusedAt []Finding // the paths at which no edit was accepted
	Unused    []string  // the entries of Skip and Accept that matched nothing
	Doubts    []string  // why it is incomplete, besides irreversible edits
}

// Finding mirrors envtest.Finding.
type Finding struct {
	Controller string
	Kind       schema.GroupVersionKind
	Object     client.ObjectKey
	Path       string
}

// Problem holds what envtest.Problem documents, and its context.
type Problem struct {
	Reason       Reason
	Controller   string
	Key          client.ObjectKey
	Edits        []Finding
	Changes      []settle.Change
	RequeueAfter time.Duration
	Accepted     bool
	Context
}

// Context is what a report needs to give advice.
type Context struct {
	Others  int           // how many more requests have the same problem
	Quiet   bool          // this module's builder made the controller
	Watched bool          // other edits of the object woke the request
	Owned   bool          // the request's object is its controlling owner
	Took    time.Duration // by the slowest reconcile
	Failure string        // how the reconcile failed, without values; empty if it did not
}

// evidence is one sign of a problem.
type evidence struct {
	Reason     Reason
	request    settle.Request // zero if an irreversible edit left a difference
	trial      *trial         // nil before the first edit
	changes    []settle.Change
	poll, took time.Duration
	err        error
}

func (e evidence) controller() string {
	if e.request == (settle.Request{}) {
		return ""
	}
	return e.request.Controller()
}

func (e evidence) edit() Finding {
	if e.trial == nil {
		return Finding{}
	}
	s, path := e.trial.target()
	return s.finding(e.controller(), path)
}

func (e evidence) sameAs(other evidence) bool {
	return e.Reason == other.Reason && e.request == other.request && e.edit() == other.edit()
}

// wake says that an edit of an object woke a request directly.
type wake struct {
	subject *subject
	request settle.Request
}

// findings gathers what the trials have shown.
type findings struct {
	evidence               []evidence
	wakes                  []wake
	judged, idle, mattered []Finding
}

func (f *findings) add(found ...evidence) { f.evidence = append(f.evidence, found...) }

// stopped reports whether the audit cannot go on, because the cluster may no longer be as it was.
func (f *findings) stopped() bool {
	return slices.ContainsFunc(f.evidence, func(e evidence) bool { return e.Reason == Irreversible || e.Reason == Slow })
}

func (f *findings) isNew(e evidence) bool { return !slices.ContainsFunc(f.evidence, e.sameAs) }

func (f *findings) noteWakes(t *trial) {
	s, path := t.target()
	add(&f.judged, s.finding("", path))
	for controller := range t.busy {
		add(&f.mattered, s.finding(controller, path))
	}
	for _, request := range t.direct {
		if path != "" {
			add(&f.wakes, wake{s, request})
			add(&f.idle, s.finding(request.Controller(), path))
		}
	}
}

// fill sorts every list, so that the order of the objects does not show.
func (f *findings) fill(r *Report, accept []Match) {
	// A rule holds for all objects of a kind, and for all below its path. If any of those edits mattered, advice to
	// leave the path out would make the controller miss changes.
	r.Wasted = slices.DeleteFunc(f.idle, func(idle Finding) bool {
		return slices.ContainsFunc(f.mattered, func(other Finding) bool {
			return other.Controller == idle.Controller && other.Kind == idle.Kind && Covers(idle.Path, other.Path)
		})
	})
	r.RefusedAt = slices.DeleteFunc(r.RefusedAt, func(refused Finding) bool {
		return slices.ContainsFunc(f.judged, func(other Finding) bool {
			return other == refused ||
				other.Kind == refused.Kind && other.Object == refused.Object && Below(other.Path, refused.Path)
		})
	})
	slices.SortStableFunc(f.evidence, func(a, b evidence) int {
		return cmp.Or(cmp.Compare(rank(a.Reason), rank(b.Reason)), cmp.Compare(a.controller(), b.controller()),
			effect.CompareKeys(a.request.Key, b.request.Key), compareFindings(a.edit(), b.edit()))
	})
	indexes, requests := map[cause]int{}, map[cause][]settle.Request{}
	for _, e := range f.evidence {
		c := causeOf(e, slices.ContainsFunc(accept, func(m Match) bool { return m.accepts(e) }))
		i, known := indexes[c]
		if !known {
			i, indexes[c] = len(r.Problems), len(r.Problems)
			r.Problems = append(r.Problems, f.newProblem(e, c.accepted))
		}
		p, concerned := &r.Problems[i], requests[c]
		add(&concerned, e.request)
		requests[c], p.Others, p.Failure = concerned, len(concerned)-1, cmp.Or(p.Failure, failureText(e.err))
		if add(&p.Changes, e.changes...); e.trial != nil {
			add(&p.Edits, e.edit())
		}
	}
	for _, list := range [][]Finding{r.Wasted, r.Restless, r.RefusedAt} {
		slices.SortFunc(list, compareFindings)
	}
}

// cause is what the evidence of one problem has in common.
type cause struct {
	reason           Reason
	controller       string
	subject          *subject // nil if the cause lies in the reconciler
	failure          string
	edited, accepted bool
}

func causeOf(e evidence, accepted bool) cause {
	c := cause{reason: e.Reason, controller: e.controller(), edited: e.trial != nil, accepted: accepted}
	if c.edited && (e.Reason == Missed || e.Reason == NotRecreated || e.Reason == Irreversible) {
		c.subject, _ = e.trial.target()
	}
	if e.Reason == Failed {
		c.failure = failureText(e.err)
	}
	return c
}

func (f *findings) newProblem(e evidence, accepted bool) Problem {
	p := Problem{
		Reason: e.Reason, Controller: e.controller(), Key: e.request.Key, RequeueAfter: e.poll, Accepted: accepted,
	}
	if p.Took = e.took; p.Controller != "" {
		p.Quiet = e.request.Quiet()
	}
	if e.trial != nil {
		s, _ := e.trial.target()
		p.Watched, p.Owned = slices.Contains(f.wakes, wake{s, e.request}), s.owned != "" && s.owned == p.Key.Name
	}
	return p
}

func rank(r Reason) int { return slices.Index(reasons, r) }

func compareFindings(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Controller, b.Controller), cmp.Compare(a.Kind.Kind, b.Kind.Kind),
		cmp.Compare(a.Kind.Group, b.Kind.Group), effect.CompareKeys(a.Object, b.Object), cmp.Compare(a.Path, b.Path))
}

// failureText leaves out an error's message, which may quote values.
func failureText(err error) string {
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return ""
	case !errors.As(err, &status) || status.Status().Reason == "":
		return "an error"
	case status.Status().Details == nil || status.Status().Details.Kind == "":
		return fmt.Sprintf("the error %s", status.Status().Reason)
	}
	return fmt.Sprintf("the error %s on %s", status.Status().Reason, status.Status().Details.Kind)
}
