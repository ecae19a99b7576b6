package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
)

const (
	defaultHorizon   = 65 * time.Second
	cleanRuns        = 3
	startStep        = "the operator starts"
	progressInterval = 10 * time.Second
)

// Scenario mirrors envtest.Scenario.
type Scenario struct {
	Config          *rest.Config
	Options         func() manager.Options
	SetUp, Webhooks func(manager.Manager) error
	StandIns        []func(manager.Manager) error
	Steps           []Step
	Outside         func() map[string]string
}

// Step mirrors envtest.Step.
type Step struct {
	Name string
	Do   func(context.Context, client.Client) error
}

// Options are envtest.ExploreOptions, and what the environment provides.
type Options struct {
	Accept  []audit.Match
	Only    string
	Horizon time.Duration

	Admin         *rest.Config
	WebhookServer func() webhook.Server
	Scenario      func() Scenario
}

type explorer struct {
	Options
	cluster  *cluster
	steps    []string
	outside  bool
	plays    int
	naming   *naming
	expected []expectation // for each step
	writes   [][]namedWrite
	used     []audit.Match
	report   Report
}

// Run leaves the cluster as it found it. Beside an error, it returns what it has found so far.
func Run(ctx context.Context, opts Options) (report Report, err error) {
	e := &explorer{Options: opts, report: Report{Incomplete: true}}
	if e.Horizon = cmp.Or(e.Horizon, defaultHorizon); e.Horizon < time.Second {
		return e.report, fmt.Errorf("a Horizon of %s is too short: give it a unit, as in time.Minute", e.Horizon)
	}
	if e.cluster, err = newCluster(ctx, opts.Admin); err != nil {
		return e.report, err
	}
	defer func() { err = errors.Join(err, e.cluster.sweep(context.WithoutCancel(ctx))) }()

	if err := e.learn(ctx); err != nil {
		return e.report, err
	}
	faults, err := e.plan()
	if err != nil {
		return e.report, err
	}
	began, loggedAt := time.Now(), time.Now()
	log.FromContext(ctx).Info("The exploration begins", "faults", len(faults))
	for i, f := range faults {
		if time.Since(loggedAt) >= progressInterval {
			loggedAt = time.Now()
			left := time.Since(began) / time.Duration(max(i, 1)) * time.Duration(len(faults)-i)
			log.FromContext(ctx).Info("The exploration is running", "fault", i+1, "of", len(faults),
				"timeLeft", left.Round(time.Second).String())
		}
		if err := e.try(ctx, f); ctx.Err() != nil && !errors.Is(err, errNotRestored) {
			return e.report, nil
		} else if err != nil {
			return e.report, fmt.Errorf("in the trial of %q: %w", f.name, err)
		}
	}
	if e.report.Trials == 0 {
		return e.report, errors.New("no fault struck: the operator does not repeat its writes")
	}
	for i, m := range e.Accept {
		if !slices.Contains(e.used, m) && e.Only == "" {
			e.report.Unused = append(e.report.Unused, fmt.Sprintf("Accept[%d]", i))
		}
	}
	e.report.Incomplete = false
	return e.report, nil
}

// check also compares the scenario with the first one.
func (e *explorer) check(s Scenario) error {
	names := []string{startStep}
	for i, step := range s.Steps {
		switch name := strings.TrimSpace(step.Name); {
		case name == "" || step.Do == nil:
			return fmt.Errorf("step %d needs a Name and a Do", i+1)
		case slices.Contains(names, name):
			return fmt.Errorf("two steps are named %q: give each its own name, since a fault is named by its step", name)
		default:
			names = append(names, name)
		}
	}
	switch {
	case s.SetUp == nil:
		return errors.New("the scenario has no SetUp: give it the function that adds your controllers to a manager")
	case len(s.Steps) == 0:
		return errors.New("the scenario has no Steps")
	case slices.ContainsFunc(s.StandIns, func(add func(manager.Manager) error) bool { return add == nil }):
		return errors.New("one of the scenario's StandIns is nil")
	case e.steps != nil && !slices.Equal(e.steps, names):
		return errors.New("the scenario has other steps than the first time: it must be the same each time")
	}
	e.steps, e.outside = names, s.Outside != nil
	return nil
}

// learn finds what is the same in every run, and which writes the operator makes.
func (e *explorer) learn(ctx context.Context) error {
	var runs [][]observation
	var firstEnded time.Time
	for n := range cleanRuns {
		if n == cleanRuns-1 { // What follows from the time must not be the same in all of them.
			time.Sleep(time.Until(firstEnded.Add(time.Second)))
		}
		r, err := e.play(ctx, script{steps: -1, thorough: n == 0})
		if err = cmp.Or(err, e.checkClean(r)); err != nil {
			return err
		}
		if runs = append(runs, r.observations); n == 0 {
			firstEnded = time.Now()
		}
	}
	e.naming, e.expected = newNaming(e.cluster.original, runs), make([]expectation, len(e.steps))
	e.writes = make([][]namedWrite, len(e.steps))
	for _, run := range runs {
		e.learnFrom(run)
		for step, seen := range run {
			for _, w := range e.naming.nameAll(seen.writes) {
				if !slices.ContainsFunc(e.writes[step], func(known namedWrite) bool { return known.name == w.name }) {
					e.writes[step] = append(e.writes[step], w)
				}
			}
		}
	}
	return nil
}

// learnFrom takes the steps of a run that had no fault until then.
func (e *explorer) learnFrom(run []observation) {
	for step, seen := range run {
		e.expected[step].add(e.naming.stateOf(seen))
	}
}

func (e *explorer) checkClean(r result) error {
	for step, seen := range r.observations {
		for _, t := range seen.troubles {
			if d := t.difference(); t.sort == unsettled {
				return fmt.Errorf("even without a fault, the operator does not settle after step %q: %w", e.steps[step], t.err)
			} else if !t.terminal() && !e.accepts(d) && (step > 0 || t.sort == panicked) { // It may be waiting for step 1.
				return fmt.Errorf("after step %q, and without a fault, %s Fix that, or accept its Controller with the Reason "+
					"%s: %w",
					e.steps[step], d, d.reason(), t.err)
			}
		}
	}
	return nil
}

func (e *explorer) accepts(d difference) (accepted bool) {
	for _, m := range e.Accept {
		if m.AcceptsChange(d.Change, d.reason()) {
			e.used, accepted = append(e.used, m), true
		}
	}
	return accepted
}

func (e *explorer) plan() (faults []*plannedFault, _ error) {
	for step, writes := range e.writes {
		for i, w := range writes {
			for _, how := range []manner{fail, crashBefore, crashAfter, stale} {
				if how == crashBefore && !e.outside || how == stale && !w.cached {
					continue
				}
				name := fmt.Sprintf("%s/%s/%s", e.steps[step], how, w.name)
				faults = append(faults, &plannedFault{name: name, step: step, manner: how, write: w, number: i + 1})
			}
		}
	}
	if len(faults) == 0 {
		return nil, errors.New("the operator changes nothing in any step, so there is no write to break: " +
			"check that SetUp adds its controllers, that they write with the manager's client, and that its cache holds the " +
			"objects of the steps")
	}
	only := strings.Trim(e.Only, "\" \t\r\n")
	if only == "" {
		return faults, nil
	}
	if i := slices.IndexFunc(faults, func(f *plannedFault) bool { return strings.EqualFold(f.name, only) }); i >= 0 {
		return faults[i : i+1], nil
	}
	return nil, fmt.Errorf("no fault is named %q: copy the name from a report; the first of this scenario is %q",
		only, faults[0].name)
}

// try runs one trial. What that shows for the first time must show again, and must not show without the fault.
func (e *explorer) try(ctx context.Context, f *plannedFault) error {
	first, err := e.play(ctx, script{steps: f.step + 1, fault: f})
	if err != nil || !first.struck {
		return err
	}
	e.report.Trials++
	e.learnFrom(first.observations[:f.step])
	found := e.judge(first.observations)
	repaired := false
	if slices.ContainsFunc(found, func(d difference) bool { return !e.report.has(e.steps[f.step], d) }) {
		again, err := e.play(ctx, script{steps: f.step + 1, fault: f, restart: true})
		if err != nil || !again.struck {
			return err
		}
		if found = common(found, e.judge(again.observations)); len(found) == 0 {
			return nil
		}
		if found, err = e.withoutRaces(ctx, f, found, again.observations); err != nil {
			return err
		}
		restarted := append(again.observations[:f.step:f.step], again.restarted)
		repaired = len(common(found, e.judge(restarted))) == 0
	}
	done := e.naming.nameAll(first.observations[f.step].writes)
	for _, accepted := range []bool{false, true} {
		part := slices.DeleteFunc(slices.Clone(found), func(d difference) bool { return e.accepts(d) != accepted })
		e.report.add(Divergence{
			Step: e.steps[f.step], Accepted: accepted, differences: part, faults: []*plannedFault{f},
			writes: e.writes[f.step], done: done, repaired: repaired,
		})
	}
	return nil
}

// withoutRaces learns from more runs without a fault, and returns the differences that remain.
func (e *explorer) withoutRaces(
	ctx context.Context, f *plannedFault, found []difference, trial []observation,
) ([]difference, error) {
	for range cleanRuns - 1 {
		clean, err := e.play(ctx, script{steps: f.step + 1})
		if err != nil {
			return nil, err
		}
		for _, d := range common(found, e.judge(clean.observations)) {
			e.report.addRace(e.steps[f.step], d)
		}
		e.learnFrom(clean.observations)
	}
	return common(found, e.judge(trial)), nil
}

// judge returns where the last step of a run differs from what is expected.
func (e *explorer) judge(run []observation) []difference {
	step := len(run) - 1
	c := comparison{naming: e.naming, want: e.expected[step], got: e.naming.stateOf(run[step])}
	if step > 0 {
		c.wantBefore, c.gotBefore = e.expected[step-1].samples[0], e.naming.stateOf(run[step-1])
	}
	return c.differences()
}

func common(a, b []difference) []difference {
	return slices.DeleteFunc(slices.Clone(a), func(d difference) bool { return !slices.Contains(b, d) })
}
