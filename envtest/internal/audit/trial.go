package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

// gracePeriod is how long a failed audit waits for the operator, before it restores an edit and again after.
const gracePeriod = 3 * time.Second

// action is something that the audit does to an object, and then takes back.
type action interface {
	target() (s *subject, path string)
	// do reports, beside an error, whether it may have taken effect all the same.
	do(ctx context.Context) (done bool, err error)
	undo(ctx context.Context) error
	// onlyOverwritten reports whether the changes did no more than put the edited status of the request's object back.
	onlyOverwritten(request settle.Request, changes []settle.Change) bool
}

// trial is one action, and what it brought to light.
type trial struct {
	action
	found []evidence
	// direct are the requests that the action itself woke, and busy the controllers that had work after it.
	direct   []settle.Request
	busy     sets.Set[string]
	judgedIn time.Duration
}

// try runs a trial. If that finds anything, it runs it again and keeps what shows both times.
func (a *auditor) try(ctx context.Context, act action) error {
	first, err := a.runTrial(ctx, act)
	if first == nil {
		return err
	}
	a.report.Tried++
	a.findings.noteWakes(first)
	found := first.found
	defer func() { a.findings.add(found...) }()
	if err != nil || !slices.ContainsFunc(found, a.findings.isNew) ||
		slices.ContainsFunc(found, func(e evidence) bool { return e.Reason == Irreversible }) {
		return err
	}
	// Whether a reconciler that compares timestamps has work depends on whether a new second has begun.
	if now := time.Now(); !now.Add(2 * first.judgedIn).Truncate(time.Second).Equal(now.Truncate(time.Second)) {
		if err := awaitSecondAfter(ctx, now); err != nil {
			return err
		}
	}
	second, err := a.runTrial(ctx, act)
	if second == nil && (isRefusal(err) || errors.Is(err, errNothingToEdit)) {
		return nil
	}
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(second.found, func(e evidence) bool {
		return e.Reason != Irreversible && !slices.ContainsFunc(found, e.sameAs)
	})
	return nil
}

// runTrial leaves the cluster as it was, also after an error. It returns nil if the action was not done.
func (a *auditor) runTrial(ctx context.Context, act action) (_ *trial, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t, began, done := &trial{action: act, busy: sets.New[string]()}, time.Now(), false
	defer func(baseline []Finding) { a.restless = baseline }(slices.Clip(a.restless))
	t.direct, err = a.tracker.WithoutReconciles(ctx, func() (err error) {
		done, err = act.do(context.WithoutCancel(ctx))
		return err
	})
	if !done {
		return nil, err
	}
	if err == nil {
		err = a.judge(ctx, t)
	}
	if err == nil {
		err = a.restore(ctx, t)
	}
	if t.judgedIn = time.Since(began); err == nil {
		err = a.cleanUp(ctx, t)
	}
	if err != nil {
		err = errors.Join(withoutValues(err), a.abandon(ctx, t, err))
	}
	return t, err
}

// restore takes the action back, and judges that too, since it changes the same field.
func (a *auditor) restore(ctx context.Context, t *trial) error {
	_, err := a.tracker.WithoutReconciles(ctx, func() error { return t.undo(context.WithoutCancel(ctx)) })
	if err != nil {
		return err
	}
	return a.judge(ctx, t)
}

// judge lets the operator answer a write of the audit's, and then forces every request.
func (a *auditor) judge(ctx context.Context, t *trial) error {
	woken, err := a.settle(ctx)
	if err != nil {
		return err
	}
	round, err := a.forceAll(ctx)
	if err == nil && a.anyWork(round) {
		err = a.catchUp(ctx) // That may show that the work never ends.
	}
	for _, run := range woken {
		if len(a.work(run)) > 0 || run.Err != nil || comingBack(run.Run) {
			t.busy.Insert(run.Controller)
		}
	}
	t.found = append(t.found, panics(woken, t)...)
	for _, f := range round {
		woke := slices.ContainsFunc(woken, func(run settle.Outcome) bool { return run.Request == f.Request })
		e := evidence{request: f.Request, trial: t, changes: a.workOf(f), poll: pollOf(f.before)}
		worked := len(e.changes) > 0 && !t.onlyOverwritten(f.Request, e.changes)
		switch fails := f.after.Err != nil && !a.failing.Has(f.Request); {
		case woke && fails && len(panics(f.runs, t)) == 0:
			e.Reason, e.changes, e.err = Failed, nil, f.after.Err
		case woke && worked && !comingBack(f.before):
			e.Reason = Unfinished
		case !woke && (worked || fails) && !retried(f.before):
			e.Reason, e.err = Missed, f.after.Err
		}
		if t.found = append(t.found, panics(f.runs, t)...); e.Reason != "" {
			t.found = append(t.found, e)
			t.busy.Insert(f.Controller())
		}
	}
	return err
}

func panics(runs []settle.Outcome, t *trial) (found []evidence) {
	for _, run := range runs {
		if run.Panicked {
			found = append(found, evidence{Reason: Panicked, request: run.Request, trial: t})
		}
	}
	return found
}

// cleanUp undoes what the operator changed and did not change back. If that does not last, the edit is irreversible.
func (a *auditor) cleanUp(ctx context.Context, t *trial) error {
	defer a.cluster.forget()
	if len(a.cluster.differences(a.restless)) > 0 || a.failingNow().Difference(a.failing).Len() > 0 {
		_, err := a.tracker.WithoutReconciles(ctx, func() error {
			err := a.cluster.undo(context.WithoutCancel(ctx), a.restless)
			if isRefusal(err) {
				return nil // The difference that stays is reported.
			}
			return err
		})
		if err == nil {
			_, err = a.settle(ctx)
		}
		if err == nil {
			err = a.catchUp(ctx)
		}
		if err != nil {
			return err
		}
	}
	if err := a.cluster.restoreOwners(ctx); err != nil {
		return err
	}
	if err := a.tracker.SettleWrites(ctx); err != nil {
		return err
	}
	a.tracker.TakeOutcomes()
	if left := a.cluster.differences(a.restless); len(left) > 0 {
		t.found = append(t.found, evidence{Reason: Irreversible, trial: t, changes: left})
	}
	failing := a.failingNow()
	for request := range failing.Difference(a.failing) {
		t.found = append(t.found, evidence{Reason: Irreversible, request: request, trial: t, err: request.Last().Err})
	}
	a.failing = failing
	return nil
}

// abandon restores the cluster although ctx may have ended, and the operator may never settle.
func (a *auditor) abandon(ctx context.Context, t *trial, cause error) error {
	if errors.Is(cause, errNotRestored) {
		t.found = append(t.found, evidence{Reason: Irreversible, trial: t})
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	briefly := func(wait func(context.Context) error) {
		ctx, cancel := context.WithTimeout(ctx, gracePeriod)
		defer cancel()
		_ = wait(ctx) // The audit has its error already.
	}
	briefly(a.tracker.Settle)
	err := t.undo(ctx)
	briefly(func(ctx context.Context) error { return cmp.Or(a.tracker.Settle(ctx), a.catchUp(ctx)) })
	return errors.Join(err, withoutValues(a.cluster.undo(ctx, a.restless)))
}
