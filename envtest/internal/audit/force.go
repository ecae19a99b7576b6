package audit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

const (
	// restlessRounds is how many forced runs in a row must find work, for a reconciler to count as restless.
	restlessRounds = 10
	// followedRequeues is how many held requeues of a forced run are forced too.
	followedRequeues = 2
	// soon is the longest requeue that counts as carrying on with the same work.
	soon = time.Minute
	// maxStatusPaths is how many differences of a status are examined. With more, the edit counts as missed.
	maxStatusPaths = 50
)

// findRestless learns what the operator changes with no edit at all.
func (a *auditor) findRestless(ctx context.Context) error {
	if err := a.catchUp(ctx); err != nil {
		return err
	}
	// Timestamps have whole seconds, so a run that writes the time changes nothing until the next one.
	select {
	case <-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second))):
	case <-ctx.Done():
		return ctx.Err()
	}
	round, err := a.forceAll(ctx)
	a.noteRestless(round)
	return err
}

// catchUp forces runs until none has work left, so that the next edit is not blamed for it.
func (a *auditor) catchUp(ctx context.Context) error {
	if err := a.tracker.Settle(ctx); err != nil {
		return err
	}
	a.tracker.TakeOutcomes()
	for n := 1; ; n++ {
		round, err := a.forceAll(ctx)
		if err != nil || len(round) == 0 {
			return err
		}
		if n == restlessRounds {
			a.noteRestless(round)
			return nil
		}
	}
}

// forceAll forces each request alone, so that none is blamed for following another's write. For each that led to
// work, it returns the runs that did it.
func (a *auditor) forceAll(ctx context.Context) (round [][]settle.Outcome, err error) {
	for _, request := range a.tracker.Known() {
		// A reconciler may only take note in one run, and ask for another in which to act.
		for range followedRequeues + 1 {
			runs, err := a.tracker.Force(ctx, request)
			if err != nil {
				return nil, err
			}
			if working := a.withWork(runs); len(working) > 0 {
				round = append(round, working)
				break
			}
			if !comingBack(runs, request) {
				break
			}
		}
	}
	return round, nil
}

// withWork keeps the runs that changed more than their controller changes anyway, and of them only those changes.
func (a *auditor) withWork(runs []settle.Outcome) (kept []settle.Outcome) {
	for _, run := range runs {
		run.Changes = slices.DeleteFunc(slices.Clone(run.Changes), func(change effect.Change) bool {
			return slices.Contains(a.report.Restless, findingOf(run, change))
		})
		if len(run.Changes) > 0 {
			kept = append(kept, run)
		}
	}
	return kept
}

// findMisses lets the operator answer a write of the audit's, and forces runs. It returns those that the write woke.
func (a *auditor) findMisses(ctx context.Context, t trial) (woken []settle.Outcome, err error) {
	if err := a.tracker.Settle(ctx); err != nil {
		return nil, err
	}
	woken = a.tracker.TakeOutcomes()
	round, err := a.forceAll(ctx)
	if err != nil || len(round) == 0 {
		return woken, err
	}
	if err := a.catchUp(ctx); err != nil { // which may show that the work never ends
		return nil, err
	}
	for _, runs := range round {
		// Only the first is to blame: it woke the others.
		if runs = a.withWork(runs); len(runs) == 0 || comingBack(woken, runs[0].Request) {
			continue
		}
		if !t.onlyRewroteOwnStatus(ctx, runs[0]) {
			note(&a.report.Missed, t.finding(runs[0].Controller))
		}
	}
	return woken, nil
}

// comingBack reports whether the request was woken and asked for a run soon, which the audit has held back.
func comingBack(woken []settle.Outcome, request settle.Request) bool {
	for _, run := range slices.Backward(woken) {
		if run.Request == request {
			return run.Err != nil || run.Requeued() && run.Result.RequeueAfter <= soon
		}
	}
	return false
}

// onlyRewroteOwnStatus reports whether the run did no more than put back the status of the object that it is for.
// That status is its output: it did not read the edit.
func (t trial) onlyRewroteOwnStatus(ctx context.Context, run settle.Outcome) bool {
	elsewhere := func(c effect.Change) bool {
		return c.Kind.GroupKind() != t.Kind.GroupKind() || c.Object != t.Object || !covers("status", c.Path)
	}
	if !t.edit.InStatus() || run.Key != t.Object || slices.ContainsFunc(run.Changes, elsewhere) {
		return false
	}
	current, err := t.get(ctx)
	if err != nil {
		return false // In doubt, it is a miss.
	}
	// What differs and was not this run's doing is a restless reconciler's.
	paths, more := compare.Status.Diff(t.before, current, maxStatusPaths)
	return !more && !slices.ContainsFunc(run.Changes, func(c effect.Change) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return covers(path, c.Path) || covers(c.Path, path) })
	})
}

func (a *auditor) noteWaste(t trial, woken []settle.Outcome) {
	for _, run := range woken {
		busy := func(other settle.Outcome) bool {
			return other.Controller == run.Controller &&
				(len(other.Changes) > 0 || other.Err != nil || comingBack(woken, other.Request))
		}
		if finding := t.finding(run.Controller); slices.ContainsFunc(woken, busy) {
			a.needed = append(a.needed, finding)
		} else {
			note(&a.report.Wasted, finding)
		}
	}
	// A field has several edits. If any of them mattered, advice to sleep through it would make the controller deaf.
	a.report.Wasted = slices.DeleteFunc(a.report.Wasted, func(f Finding) bool {
		covered := func(other Finding) bool {
			return other.Controller == f.Controller && other.Kind == f.Kind && other.Object == f.Object &&
				covers(f.Path, other.Path)
		}
		return slices.ContainsFunc(a.needed, covered) || slices.ContainsFunc(a.report.Missed, covered)
	})
}

func covers(path, other string) bool {
	rest, below := strings.CutPrefix(other, path)
	return below && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func (a *auditor) noteRestless(round [][]settle.Outcome) {
	for _, run := range slices.Concat(round...) {
		for _, change := range run.Changes {
			note(&a.report.Restless, findingOf(run, change))
		}
	}
}

func findingOf(run settle.Outcome, change effect.Change) Finding {
	return Finding{Controller: run.Controller, Kind: change.Kind, Object: change.Object, Path: change.Path}
}

func (t trial) finding(controller string) Finding {
	return Finding{Controller: controller, Kind: t.Kind, Object: t.Object, Path: t.edit.Path.String()}
}

func note(findings *[]Finding, finding Finding) {
	if !slices.Contains(*findings, finding) {
		*findings = append(*findings, finding)
	}
}
