package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/snapshot"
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
	if err != nil || a.findings.stopped() || !slices.ContainsFunc(found, a.findings.isNew) {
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
	if err != nil || a.findings.stopped() {
		return err
	}
	found = confirm(found, second.found)
	return nil
}

// confirm keeps what two trials of the same action agree on.
func confirm(first, second []evidence) []evidence {
	irreversible := func(e evidence) bool { return e.Reason == Irreversible }
	var renewed []settle.Change
	for _, e := range second {
		if irreversible(e) {
			renewed = append(renewed, e.changes...)
		}
	}
	// A field that gets a new value each time follows what the server assigns, as a digest of a UID does. What an
	// operator remembers of an edit changes only the first time.
	var lasting []evidence
	for _, e := range first {
		e.changes = slices.DeleteFunc(slices.Clone(e.changes), func(c settle.Change) bool {
			return irreversible(e) && c.Path != "" && slices.Contains(renewed, c)
		})
		if !irreversible(e) || len(e.changes) > 0 || e.err != nil {
			lasting = append(lasting, e)
		}
	}
	if slices.ContainsFunc(lasting, irreversible) { // The second trial began from another state.
		return lasting
	}
	return slices.DeleteFunc(second, func(e evidence) bool {
		if irreversible(e) {
			return slices.ContainsFunc(first, e.sameAs)
		}
		return !slices.ContainsFunc(first, func(other evidence) bool {
			// Whether a request woke can depend on timing. It had work to do both times.
			return e.sameAs(other) || e.request == other.request && len(e.changes) > 0 && len(other.changes) > 0
		})
	})
}

// runTrial leaves the cluster as it was, also after an error. It returns nil if the action was not done.
func (a *auditor) runTrial(ctx context.Context, act action) (_ *trial, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t, began, done := &trial{action: act, busy: sets.New[string]()}, time.Now(), false
	ctx, cancel := a.limit(ctx)
	defer cancel()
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
		a.checkRecreated(t)
		err = a.restore(ctx, t)
	}
	if t.judgedIn = time.Since(began); err == nil {
		err = a.cleanUp(ctx, t)
	}
	if err != nil && a.noteSlow(ctx, t) {
		return t, a.abandon(ctx, t, err)
	} else if err != nil {
		err = errors.Join(withoutValues(err), a.abandon(ctx, t, err))
	}
	return t, err
}

var errSlow = errors.New("the time limit of one edit has passed")

// limit gives one trial its time limit.
func (a *auditor) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	a.tracker.TakeSlowest()
	return context.WithTimeoutCause(ctx, a.EditTimeout, errSlow)
}

// noteSlow reports whether the time limit has ended the trial, which is nil before the first edit.
func (a *auditor) noteSlow(ctx context.Context, t *trial) bool {
	if !errors.Is(context.Cause(ctx), errSlow) {
		return false
	}
	request, took := a.tracker.TakeSlowest()
	a.findings.add(evidence{Reason: Slow, request: request, trial: t, took: took})
	return true
}

// checkRecreated is called once every request has run after a deletion. It looks for a child that is still missing.
func (a *auditor) checkRecreated(t *trial) {
	s, path := t.target()
	missed := slices.ContainsFunc(t.found, func(e evidence) bool { return e.Reason == Missed })
	if path != "" || s.owned == "" || s.ofWorkload || a.cluster.Latest(s.Ref) != nil || missed {
		return
	}
	for _, request := range a.tracker.Known() {
		if request.Key.Name == s.owned && (request.Key.Namespace == "" || request.Key.Namespace == s.Key.Namespace) {
			// Several controllers may serve the owner, or objects of other kinds with its name.
			if i := slices.IndexFunc(t.direct, func(r settle.Request) bool { return r.Key == request.Key }); i >= 0 {
				request = t.direct[i]
			}
			t.found = append(t.found, evidence{Reason: NotRecreated, request: request, trial: t})
			return
		}
	}
}

// restore takes the action back, and judges that too, since it changes the same field.
func (a *auditor) restore(ctx context.Context, t *trial) error {
	writes := a.cluster.writes
	_, err := a.tracker.WithoutReconciles(ctx, func() error { return t.undo(context.WithoutCancel(ctx)) })
	if err != nil || a.cluster.writes == writes { // If the operator has taken it back, there is no new change to judge.
		return err
	}
	return a.judge(ctx, t)
}

// judge lets the operator answer a write of the audit's, and then forces every request.
func (a *auditor) judge(ctx context.Context, t *trial) error {
	// What is restless only while the edit lasts must still be judged and undone afterwards.
	defer func(baseline []Finding) { a.restless = baseline }(slices.Clip(a.restless))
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
		e := evidence{request: f.Request, trial: t, changes: a.workOf(round, f), poll: pollOf(f.before)}
		worked := len(e.changes) > 0 && !t.onlyOverwritten(f.Request, e.changes)
		switch fails := f.after.Err != nil && !a.failing.Has(f.Request); {
		case woke && fails && len(panics(f.runs, t)) == 0:
			e.Reason, e.changes, e.err = Failed, nil, f.after.Err
		case woke && worked && !comingBack(f.before):
			e.Reason = Unfinished
		case !woke && (worked || fails) && (!retried(f.before) || slices.Contains(a.retrying, f.Request)):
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
	defer a.cluster.Restart()
	defer func(baseline []Finding) { a.restless = baseline }(slices.Clip(a.restless))
	restless := a.restless
	if err := a.cluster.refresh(ctx); err != nil {
		return err
	}
	if a.cluster.needsUndoing(restless) || a.failingNow().Difference(a.failing).Len() > 0 {
		_, err := a.tracker.WithoutReconciles(ctx, func() error {
			err := a.cluster.undo(context.WithoutCancel(ctx), restless)
			if isRefusal(err) {
				return nil // The difference that stays is reported.
			}
			return err
		})
		if err == nil {
			_, err = a.settle(ctx)
		}
		if err = cmp.Or(err, a.catchUp(ctx), a.cluster.refresh(ctx)); err != nil {
			return err
		}
	}
	if err := cmp.Or(a.cluster.restoreOwners(ctx), a.tracker.SettleWrites(ctx)); err != nil {
		return err
	}
	a.tracker.TakeOutcomes()
	if left := a.cluster.differences(restless, snapshot.WithoutClocks); len(left) > 0 {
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
	ctx, restless := context.WithoutCancel(ctx), a.restless
	briefly := func(wait func(context.Context) error) {
		ctx, cancel := context.WithTimeout(ctx, gracePeriod)
		defer cancel()
		_ = wait(ctx) // The audit has its error already.
	}
	briefly(a.tracker.Settle)
	err := t.undo(ctx)
	briefly(func(ctx context.Context) error { return cmp.Or(a.tracker.Settle(ctx), a.catchUp(ctx)) })
	failed := cmp.Or(a.cluster.refresh(ctx), a.cluster.undo(ctx, restless), a.cluster.restoreOwners(ctx))
	return errors.Join(err, withoutValues(failed))
}
