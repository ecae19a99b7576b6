package envtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onsi/gomega/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/envtest/internal/explore"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

// Scenario is an operator, and what happens to it. It is made anew for each run, with its fakes.
type Scenario struct {
	// Config is the operator's, such as one from [Environment.ConfigFor]. The default has every permission.
	Config *rest.Config
	// Options, which may be nil, returns new options at each start of the operator. Leader election and all ports are
	// turned off.
	Options func() manager.Options
	// SetUp adds the controllers at each start. What the operator keeps in memory must be made here.
	SetUp func(manager.Manager) error
	// Webhooks, which may be nil, adds the webhooks to a manager that never crashes. Give WebhookPaths to [Start]. The
	// webhooks must let the admin delete what the scenario has made.
	Webhooks func(manager.Manager) error
	StandIns []StandIn
	Steps    []Step
	// Outside, which may be nil, returns the state of fakes. It is compared like the cluster's. A difference has the kind
	// Outside, and its whole key as the name. Leave out what rightly depends on history, such as a count of calls.
	Outside func() map[string]string
}

// Step is something that a user does.
type Step struct {
	Name string
	// Do gets a client with every permission and the operator's scheme. No reconcile begins until it returns.
	Do func(context.Context, client.Client) error
}

// ExploreOptions say what an exploration tries and tolerates.
type ExploreOptions struct {
	// Accept lists the differences that are reported but do not fail [Recover]. Kind, Object and Path name what differs.
	// For a request that fails or panics, set Controller and Reason.
	Accept []Match
	// Only replays one fault, by the name that a report gave it.
	Only string
	// Horizon is for how long requeues and retries are run after each step, without waiting. The default is 65 seconds.
	Horizon time.Duration
}

// Exploration is what [Environment.Explore] found. It prints as a report, which holds paths and never values.
type Exploration struct {
	// Trials counts the faults that were tried. It leaves out one whose write the operator did not make again.
	Trials int
	// Divergences has one entry for each cause.
	Divergences []Divergence
	// Incomplete says that it ended early.
	Incomplete bool

	texts         map[string]string // by divergenceID
	races, unused []string
}

// Divergence is a state that the operator reaches only after a fault.
type Divergence struct {
	Step string
	// Faults are the names of those that lead to it.
	Faults []string
	// Changes are what differs from a run without faults. Path is empty for an object that is there, missing or deleted
	// only after a fault. One with a Controller is a request that fails or has panicked.
	Changes []Change
	// Accepted says that entries of [ExploreOptions.Accept] match.
	Accepted bool
}

// id finds a divergence's text, also in an exploration whose Divergences a test has filtered.
func (d Divergence) id() string { return fmt.Sprint(d.Faults, d.Accepted) }

// Explore shows whether an operator reaches the same state when any one of its writes fails, when it crashes after any
// write, and when its cache is stale. The [manual] has the method and its limits.
//
// It wipes what each run has written, also after an error. No other operator or test may use the Environment meanwhile.
// If the context ends among the trials, it returns what it has found as incomplete, and no error.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/explore.md
func (e *Environment) Explore(ctx context.Context, opts ExploreOptions, scenario func() Scenario) (Exploration, error) {
	switch {
	case scenario == nil:
		return Exploration{}, errors.New("envtest: Explore: the scenario is nil")
	case !e.private:
		return Exploration{}, errors.New("envtest: Explore wipes the cluster after each trial, so it needs " +
			"one that Start has begun and that nothing else writes to: use no existing cluster, and the stand-in " +
			"GarbageCollector in place of the option GarbageCollection")
	}
	e.exploring.Lock()
	defer e.exploring.Unlock()
	found, err := explore.Run(ctx, explore.Options{
		Accept: convert(opts.Accept, Match.internal), Only: opts.Only, Horizon: opts.Horizon,
		Admin: e.Config, WebhookServer: e.WebhookServer, Scenario: func() explore.Scenario { return scenario().internal() },
	})
	if err != nil {
		if err = fmt.Errorf("envtest: Explore: %w", err); found.Trials == 0 {
			return Exploration{}, err
		}
	}
	x := Exploration{
		Trials: found.Trials, Incomplete: found.Incomplete,
		texts: map[string]string{}, races: found.Races, unused: found.Unused,
	}
	for _, d := range found.Divergences {
		public := Divergence{
			Step: d.Step, Faults: d.Faults(), Accepted: d.Accepted,
			Changes: convert(d.Changes(), func(c settle.Change) Change { return Change(c) }),
		}
		x.Divergences, x.texts[public.id()] = append(x.Divergences, public), d.String()
	}
	return x, err
}

func (s Scenario) internal() explore.Scenario {
	return explore.Scenario{
		Config: s.Config, Options: s.Options, SetUp: s.SetUp, Webhooks: s.Webhooks, Outside: s.Outside,
		StandIns: convert(s.StandIns, func(add StandIn) func(manager.Manager) error { return add }),
		Steps:    convert(s.Steps, func(step Step) explore.Step { return explore.Step(step) }),
	}
}

// String explains each divergence, and how to replay it.
func (x Exploration) String() string {
	text := fmt.Sprintf("Faults tried: %d. Problems: %d.", x.Trials, x.problems())
	if x.Incomplete || x.Trials == 0 {
		text += "\nThe exploration is incomplete: it ended before it had tried every fault."
	}
	for i, d := range x.Divergences {
		if text += fmt.Sprintf("\n%d. ", i+1); d.Accepted {
			text += "(accepted) "
		}
		text += x.texts[d.id()]
	}
	for _, race := range x.races {
		text += "\nA race, which also shows without a fault: " + race
	}
	if len(x.unused) > 0 {
		text += "\nThese options matched nothing: " + strings.Join(x.unused, ", ") + "."
	}
	return text
}

func (x Exploration) problems() int {
	return len(slices.DeleteFunc(slices.Clone(x.Divergences), func(d Divergence) bool { return d.Accepted }))
}

// Recover matches an [Exploration] that is complete, and has no divergence that is not accepted.
func Recover() types.GomegaMatcher { return recoverMatcher{} }

type recoverMatcher struct{}

func (recoverMatcher) Match(actual any) (bool, error) {
	x, ok := actual.(Exploration)
	if !ok {
		return false, fmt.Errorf("envtest: Recover takes the Exploration that Explore returns, not %T", actual)
	}
	return x.Trials > 0 && !x.Incomplete && x.problems() == 0, nil
}

func (recoverMatcher) FailureMessage(actual any) string {
	return fmt.Sprint("Expected the operator to recover from every fault. ", actual)
}

func (recoverMatcher) NegatedFailureMessage(actual any) string {
	return fmt.Sprint("Expected a fault from which the operator does not recover. ", actual)
}
