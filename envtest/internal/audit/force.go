package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/internal/diagnosis"
	"github.com/quietwatch/quietwatch/internal/harness"
	"github.com/quietwatch/quietwatch/internal/object"
)

const (
	// restlessRounds is how many forced runs in a row must find work, for a reconciler to count as restless.
	restlessRounds = 10
	// requeuedRounds is that number for a reconciler that asks to come back soon, as one does that adds a member at a
	// time.
	requeuedRounds = 100
	// Two keys change their order in about one reconcile of five, so this many rounds miss one such list in a thousand.
	shuffledRounds, shuffledTime = 30, 2 * time.Second
	// followedRequeues is how many held requeues of a forced run are forced too.
	followedRequeues = 2
	// soon is the longest requeue that counts as carrying on with the same work.
	soon = time.Minute
)

// forced is what came of forcing one request.
type forced struct {
	settle.Request
	before, after settle.Run       // its latest reconcile until then, and since
	runs          []settle.Outcome // its own, and those that they woke
}

// findBaseline learns what the operator does with no edit at all.
func (a *auditor) findBaseline(ctx context.Context) error {
	// Timestamps have whole seconds, so a reconcile that writes the time changes nothing until the next one.
	if err := awaitSecondAfter(ctx, a.tracker.LastEnded()); err != nil {
		return err
	}
	first, err := a.forceAll(ctx)
	if err != nil {
		return err
	}
	a.checkForced(first)
	if a.anyWork(first) {
		if err := a.findRestless(ctx); err != nil {
			return err
		}
	}
	if err := a.findReordered(ctx); err != nil {
		return err
	}
	a.failing = a.failingNow()
	for _, f := range first {
		if changes := a.workOf(first, f); len(changes) > 0 && !comingBack(f.before) {
			a.findings.add(evidence{Reason: Unfinished, request: f.Request, changes: changes, poll: pollOf(f.before)})
		}
		if retried(f.Last()) {
			a.retrying = append(a.retrying, f.Request)
		}
		if a.failing.Has(f.Request) {
			a.findings.add(evidence{Reason: Failed, request: f.Request, err: f.Last().Err})
		}
		a.findings.add(panics(f.runs, nil)...)
	}
	a.cluster.Restart()
	return nil
}

// findReordered looks for a list that a reconciler builds in the order of a Go map. One reconcile often hits the same
// order again, so it takes many.
func (a *auditor) findReordered(ctx context.Context) error {
	for began, n := time.Now(), 0; n < shuffledRounds && time.Since(began) < shuffledTime; n++ {
		round, err := a.forceAll(ctx)
		if err != nil {
			return err
		}
		for _, f := range round {
			for _, run := range f.runs {
				a.noteReordered(run, began)
			}
		}
	}
	return nil
}

func (a *auditor) noteReordered(run settle.Outcome, since time.Time) {
	for _, w := range run.Effects {
		if w.Before == nil || w.After == nil {
			continue
		}
		changes := object.EffectOf(w.Before, w.After, object.Patch{}).Changes
		for _, list := range diagnosis.ReorderedLists(w.Before, w.After, changes, since) {
			for _, path := range append([]string{list}, w.Paths...) {
				add(&a.restless, written(run.Controller, w, path))
			}
			change := settle.Change{Controller: run.Controller, Key: run.Key, Kind: w.Kind, Object: w.Key, Path: list}
			a.findings.add(evidence{Reason: Reordered, request: run.Request, changes: []settle.Change{change}})
		}
	}
}

func (a *auditor) findRestless(ctx context.Context) error {
	if err := a.catchUp(ctx); err != nil {
		return err
	}
	if err := awaitSecondAfter(ctx, time.Now()); err != nil {
		return err
	}
	round, err := a.forceAll(ctx)
	a.noteRestless(round)
	return err
}

// checkForced notes if the audit cannot see a miss, because a forced request does not run.
func (a *auditor) checkForced(round []forced) {
	if !slices.ContainsFunc(round, func(f forced) bool { return len(f.runs) > 0 }) {
		a.report.Doubts = append(a.report.Doubts, "No controller reconciles anything. Check that the controllers are set "+
			"up on the operator's Manager, and that its cache holds the objects.")
	}
	for _, f := range round {
		nearby := func(s *subject) bool {
			return s.Key == f.Key || s.Key.Namespace != "" && s.Key.Namespace == f.Key.Namespace
		}
		if len(f.runs) == 0 && slices.ContainsFunc(a.subjects, nearby) {
			a.report.Doubts = append(a.report.Doubts,
				fmt.Sprintf("Controller %q does not reconcile %s, which is paused.", f.Controller(), KeyText(f.Key)))
		}
	}
}

func awaitSecondAfter(ctx context.Context, t time.Time) error {
	select {
	case <-time.After(time.Until(t.Truncate(time.Second).Add(time.Second))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// catchUp forces requests until none has work left, so that the next edit is not blamed for it.
func (a *auditor) catchUp(ctx context.Context) error {
	for n, unasked := 1, 0; ; n++ {
		round, err := a.forceAll(ctx)
		if err != nil || !a.anyWork(round) {
			return err
		}
		if !slices.ContainsFunc(round, func(f forced) bool { return comingBack(f.after) && len(a.workOf(round, f)) > 0 }) {
			unasked++
		}
		if unasked == restlessRounds || n == requeuedRounds {
			a.noteRestless(round)
			return nil
		}
	}
}

// forceAll forces each request alone, so that none is blamed for following another's write.
func (a *auditor) forceAll(ctx context.Context) (round []forced, err error) {
	for _, request := range a.tracker.Known() {
		round = append(round, forced{Request: request, before: request.Last()})
	}
	for i := range round {
		f, request := &round[i], round[i].Request
		// A reconciler may only take note in one run, and ask for another in which to act.
		for range followedRequeues + 1 {
			runs, err := a.tracker.Force(ctx, request)
			if err == nil {
				runs, err = a.retry(ctx, runs)
			}
			if err != nil {
				return nil, err
			}
			f.runs, f.after = append(f.runs, runs...), request.Last()
			if a.anyWork(round[i:i+1]) || f.after.Err != nil || !comingBack(f.after) {
				break
			}
		}
	}
	return round, nil
}

// settle lets the operator answer a write of the audit's, and returns its reconciles.
func (a *auditor) settle(ctx context.Context) ([]settle.Outcome, error) {
	if err := a.tracker.Settle(ctx); err != nil {
		return nil, err
	}
	return a.retry(ctx, a.tracker.TakeOutcomes())
}

// retry runs the retries that these reconciles asked for, without their backoff, and returns all the reconciles. It
// gives up on a request whose retry fails and changes nothing.
func (a *auditor) retry(ctx context.Context, runs []settle.Outcome) ([]settle.Outcome, error) {
	tries := map[settle.Request]int{}
	for i := 0; i < len(runs); i++ {
		request := runs[i].Request
		if tries[request] >= harness.AwaitedRetries || !retried(request.Last()) {
			continue
		}
		more, err := a.tracker.Force(ctx, request)
		if err != nil {
			return nil, err
		}
		runs = append(runs, more...)
		if tries[request]++; !slices.ContainsFunc(more, func(run settle.Outcome) bool { return len(a.work(run)) > 0 }) {
			tries[request] = harness.AwaitedRetries
		}
	}
	return runs, nil
}

func retried(run settle.Run) bool {
	return run.Err != nil && !errors.Is(run.Err, reconcile.TerminalError(nil)) ||
		run.Requeued() && run.Result.RequeueAfter == 0
}

// comingBack reports whether a reconcile asked for another soon, which the audit has held back.
func comingBack(run settle.Run) bool {
	return retried(run) || run.Requeued() && run.Result.RequeueAfter <= soon
}

func pollOf(run settle.Run) time.Duration {
	if run.Err != nil {
		return 0
	}
	return run.Result.RequeueAfter
}

func (a *auditor) failingNow() sets.Set[settle.Request] {
	return sets.New(slices.DeleteFunc(a.tracker.Known(), func(r settle.Request) bool { return r.Last().Err == nil })...)
}

// work returns what a reconcile changed, less what its controller changes anyway.
func (a *auditor) work(run settle.Outcome) (changes []settle.Change) {
	for _, w := range run.Effects {
		for _, path := range w.Paths {
			if !a.isRestless(written(run.Controller, w, path)) {
				changes = append(changes, settle.Change{
					Controller: run.Controller, Key: run.Key, Kind: w.Kind, Object: w.Key, Path: path,
				})
			}
		}
	}
	return changes
}

func (a *auditor) isRestless(change Finding) bool {
	return slices.ContainsFunc(a.restless, func(f Finding) bool {
		if Below(change.Path, f.Path) {
			f.Path = change.Path
		}
		return f == change
	})
}

// workOf returns the work that a request was the first to do, after it or another was forced. A restless request may
// wake it before its own turn.
func (a *auditor) workOf(round []forced, f forced) (changes []settle.Change) {
	for _, other := range round {
		first := slices.IndexFunc(other.runs, func(run settle.Outcome) bool { return len(a.work(run)) > 0 })
		if first < 0 || other.runs[first].Request != f.Request {
			continue
		}
		for _, run := range other.runs {
			if run.Request == f.Request {
				add(&changes, a.work(run)...)
			}
		}
	}
	return changes
}

func (a *auditor) anyWork(round []forced) bool {
	return slices.ContainsFunc(round, func(f forced) bool {
		return slices.ContainsFunc(f.runs, func(run settle.Outcome) bool { return len(a.work(run)) > 0 })
	})
}

func (a *auditor) noteRestless(round []forced) {
	for _, f := range round {
		for _, run := range f.runs {
			for _, w := range run.Effects {
				for _, path := range w.Paths {
					add(&a.restless, written(run.Controller, w, path))
					add(&a.report.Restless, written(run.Controller, w, path))
				}
			}
		}
	}
}

// written names a change as Report.Restless does. An object that comes or goes may have a generated name, which differs
// each time.
func written(controller string, w effect.Write, path string) Finding {
	f := Finding{Controller: controller, Kind: w.Kind, Object: w.Key, Path: path}
	if w.Before == nil && w.After != nil || w.Before != nil && w.After == nil && w.Before.GetGenerateName() != "" {
		f.Object.Name = ""
	}
	return f
}
