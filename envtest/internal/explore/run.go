package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

const (
	// A step that takes longer, or more reconciles, has not settled.
	stepTimeout, maxReconciles = time.Minute, 2000
	// maxHorizons is how often the horizon begins again, because a requeue has changed something.
	maxHorizons = 5
	// A cache is stale for the first five retries. The time limit is for a reconcile that waits for its cache.
	staleFor, staleTimeout = 200 * time.Millisecond, 2 * time.Second
)

var errUnsettled = errors.New("it is still busy")

// script says what one run does.
type script struct {
	steps    int // or -1 for all
	fault    *plannedFault
	thorough bool // looks at every kind
	restart  bool // at the end, and observes once more
}

type result struct {
	observations []observation // after each step
	restarted    observation
	struck       bool
}

// observation is what a step has led to.
type observation struct {
	objects  objects // those that are not as before the run
	outside  map[string]string
	writes   []write // the operator's, if they changed something
	restless []write // those of them in the last horizon, if the writes never ended
	troubles []trouble
}

// trouble is a request that keeps failing or has panicked, or an operator that does not settle.
type trouble struct {
	sort sort
	run  settle.Run
	err  error
}

func (t trouble) terminal() bool { return errors.Is(t.err, reconcile.TerminalError(nil)) }

func (t trouble) difference() difference {
	return difference{sort: t.sort, Change: settle.Change{Controller: t.run.Controller, Key: t.run.Key}}
}

// play runs the scenario from the start, and wipes the cluster afterwards.
func (e *explorer) play(ctx context.Context, what script) (r result, err error) {
	scenario := e.Scenario()
	if err := cmp.Or(ctx.Err(), e.check(scenario)); err != nil {
		return r, err
	}
	e.plays++
	s := &player{stage: e.newStage(scenario), thorough: what.thorough}
	defer func() { err = errors.Join(err, s.end(ctx)) }()
	defer s.tracker.Record(settle.Recording{
		Judge: e.cluster.judge, Unpaced: true, OnRun: s.countRun, OnWrite: func(w effect.Write) {
			e.cluster.note(w.Ref)
			s.injector.note(w)
		},
	})()
	s.tracker.Hold()                               // The tracker ends with the run.
	steps := append([]Step{{}}, scenario.Steps...) // The first is the operator's start.
	if what.steps >= 0 {
		steps = steps[:what.steps]
	}
	for i, step := range steps {
		last := i == len(steps)-1
		s.injector.with(func() {
			if s.injector.writes = nil; last {
				s.injector.armed = what.fault
			}
		})
		seen, err := s.take(ctx, step)
		if err != nil {
			return r, fmt.Errorf("step %q: %w", e.steps[i], err)
		}
		if r.observations = append(r.observations, seen); !last && seen.unsettled() != nil {
			return r, fmt.Errorf("after step %q, the operator does not settle: %w", e.steps[i], seen.unsettled())
		}
	}
	s.injector.with(func() { r.struck, s.injector.armed = s.injector.armed == nil, nil })
	if what.restart {
		if err := s.restart(); err != nil {
			return r, err
		}
		r.restarted, err = s.observe(ctx)
	}
	return r, err
}

func (o observation) unsettled() error {
	if i := slices.IndexFunc(o.troubles, func(t trouble) bool { return t.sort == unsettled }); i >= 0 {
		return o.troubles[i].err
	}
	return nil
}

// player takes a stage through the steps.
type player struct {
	*stage
	thorough bool
	runs     int    // under the injector's lock, like tooMany
	tooMany  func() // ends the wait
}

func (p *player) countRun() {
	p.injector.with(func() {
		if p.runs++; p.runs > maxReconciles && p.tooMany != nil {
			p.tooMany()
		}
	})
}

// limited gives a wait the limits of one step.
func (p *player) limited(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, fmt.Errorf("%w after %s", errUnsettled, stepTimeout))
	defer cancel()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	p.injector.with(func() {
		p.runs, p.tooMany = 0, func() { end(fmt.Errorf("%w after %d reconciles", errUnsettled, maxReconciles)) }
	})
	err := wait(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errUnsettled) {
		return fmt.Errorf("%w: %w", context.Cause(ctx), err)
	}
	return err
}

// take lets no reconcile begin during the step's writes, so that every run starts from the same state.
func (p *player) take(ctx context.Context, step Step) (observation, error) {
	if step.Do == nil {
		if err := p.limited(ctx, p.start); err != nil {
			return observation{}, err
		}
		if p.plays == 1 {
			if err := audit.CheckAccept(p.Accept, p.tracker.Controllers()); err != nil {
				return observation{}, err
			}
		}
		return p.observe(ctx)
	}
	err := p.limited(ctx, func(ctx context.Context) error {
		_, err := p.tracker.WithoutReconciles(ctx, func() error { return step.Do(ctx, p.client) })
		return err
	})
	if errors.Is(err, errUnsettled) || errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w (no reconcile begins until Do returns, so it must not wait for the operator)", err)
	} else if err != nil && p.plays > 1 {
		err = fmt.Errorf("%w (it worked in the first run, so make its objects anew inside the scenario's function)", err)
	}
	if err != nil {
		return observation{}, err
	}
	return p.observe(ctx)
}

func (p *player) observe(ctx context.Context) (seen observation, err error) {
	err = p.limited(ctx, func(ctx context.Context) (err error) {
		seen.restless, err = p.passHorizon(ctx)
		return err
	})
	if errors.Is(err, errUnsettled) {
		seen.troubles = append(seen.troubles, trouble{sort: unsettled, err: err})
	} else if err != nil {
		return seen, err
	}
	for _, outcome := range p.tracker.TakeOutcomes() {
		if outcome.Panicked {
			seen.troubles = append(seen.troubles, trouble{panicked, outcome.Run, outcome.Err})
		}
	}
	for _, request := range p.tracker.Known() {
		if last := request.Last(); last.Err != nil {
			seen.troubles = append(seen.troubles, trouble{failing, last, last.Err})
		}
	}
	seen.writes = p.writesFrom(0)
	for i, w := range seen.writes {
		seen.writes[i].cached = p.tracker.Caches(w.Kind.GroupKind())
	}
	if p.Outside != nil {
		seen.outside = maps.Clone(p.Outside())
	}
	seen.objects, err = p.cluster.changed(ctx, p.thorough)
	return seen, err
}

func (p *player) writesFrom(first int) (writes []write) {
	p.injector.with(func() { writes = slices.Clone(p.injector.writes[first:]) })
	return writes
}

// passHorizon returns once a whole horizon has changed nothing. If that does not happen, it returns the last writes.
func (p *player) passHorizon(ctx context.Context) (last []write, _ error) {
	if err := p.advance(ctx, time.Second); err != nil {
		return nil, err
	}
	for range maxHorizons {
		before := len(p.writesFrom(0))
		if err := p.advance(ctx, p.Horizon); err != nil {
			return nil, err
		}
		if last = p.writesFrom(before); len(last) == 0 {
			break
		}
	}
	return last, nil
}

// advance begins again after a fault has struck.
func (p *player) advance(ctx context.Context, d time.Duration) error {
	for in := p.injector; ; {
		interrupted, interrupt := context.WithCancel(ctx)
		in.with(func() {
			if in.interrupt = interrupt; in.struck != "" {
				interrupt()
			}
		})
		err := p.tracker.Advance(interrupted, d)
		interrupt()
		var struck manner
		in.with(func() { struck, in.struck = in.struck, "" })
		switch struck {
		case "":
			return err
		case fail:
		case stale:
			p.stayStale(ctx)
		case crashBefore, crashAfter:
			if err := p.restart(); err != nil {
				return err
			}
		}
	}
}

func (p *player) stayStale(ctx context.Context) {
	defer p.tracker.Resume()
	ctx, cancel := context.WithTimeout(ctx, staleTimeout)
	defer cancel()
	_ = p.tracker.Advance(ctx, staleFor) // The next wait meets any error that lasts.
}

func (p *player) restart() error {
	if err := p.stopOperator(); err != nil {
		return err
	}
	p.tracker.TakeOutcomes() // A process that has died does not panic.
	return p.startOperator()
}
