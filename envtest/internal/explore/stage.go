package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

const startTimeout = 10 * time.Second

// stage is the managers of one run. Only the operator's ever crashes.
type stage struct {
	*explorer
	Scenario
	tracker  *settle.Tracker
	injector *injector
	client   client.Client // for the steps

	stopOperator, stopStandIns, stopWebhooks func() error
}

func (e *explorer) newStage(s Scenario) *stage {
	tracker, nothing := settle.NewTracker(), func() error { return nil }
	s.Config = cmp.Or(s.Config, e.Admin)
	return &stage{
		explorer: e, Scenario: s, tracker: tracker,
		injector:     &injector{tracker: tracker, judge: e.cluster.judge, naming: e.naming, interrupt: func() {}},
		stopOperator: nothing, stopStandIns: nothing, stopWebhooks: nothing,
	}
}

// options returns new ones each time, since a manager stores its cache in them.
func (s *stage) options() (opts manager.Options) {
	if s.Scenario.Options != nil {
		opts = s.Scenario.Options()
	}
	opts.LeaderElection, opts.Controller.RecoverPanic = false, ptr.To(true)
	opts.Metrics.BindAddress, opts.HealthProbeBindAddress, opts.PprofBindAddress = "0", "0", "0"
	if opts.MapperProvider == nil { // Discovery would take a good part of each trial.
		opts.MapperProvider = s.cluster.mapper
	}
	return opts
}

func (s *stage) start(ctx context.Context) (err error) {
	admin, opts := effect.Unrestricted(s.Admin), s.options()
	forSteps := rest.CopyConfig(admin)
	forSteps.Wrap(s.tracker.NoteStandInWrites)
	s.client, err = client.New(forSteps, client.Options{Scheme: opts.Scheme, Mapper: s.cluster.judge.Mapper})
	if err != nil {
		return err
	}
	if len(s.StandIns) > 0 {
		forStandIns := settle.StandInOptions(opts)
		forStandIns.MapperProvider = s.cluster.mapper
		if err := s.launch(&s.stopStandIns, "StandIns", admin, forStandIns, s.StandIns...); err != nil {
			return err
		}
	}
	if s.Webhooks != nil {
		opts.WebhookServer = s.WebhookServer()
		if err := s.launch(&s.stopWebhooks, "Webhooks", s.Config, opts, s.Webhooks); err != nil {
			return err
		}
		if err := s.tracker.Settle(ctx); err != nil { // The operator may write as soon as it starts.
			return err
		}
	}
	return s.startOperator()
}

func (s *stage) startOperator() error {
	opts := s.options()
	base := settle.BaseOf(opts)()
	// The reconciles' contexts end at the moment of a crash, so that their calls to the outside fail too.
	line := &connection{injector: s.injector}
	line.alive, line.crash = context.WithCancel(base)
	opts.BaseContext = func() context.Context { return line.alive }
	cfg := settle.Wrap(s.Config, &opts, line.wrap)

	stop := func() error { return nil }
	s.stopOperator = func() error {
		err := stop()
		line.crash()
		line.drain()
		s.tracker.ForgetOperator()
		return err
	}
	if err := s.launch(&stop, "SetUp", cfg, opts, s.SetUp); err != nil && !s.injector.excusesExit() {
		return err
	}
	return nil
}

// launch starts a manager for a field of the scenario, and stores how to stop it.
func (s *stage) launch(
	stop *func() error, field string, cfg *rest.Config, opts manager.Options, setUps ...func(manager.Manager) error,
) error {
	base := settle.BaseOf(opts)()
	mgr, err := s.tracker.NewManager(cfg, opts, field != "SetUp")
	for _, setUp := range setUps {
		if err == nil {
			err = setUp(mgr)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	if base.Err() != nil { // It has crashed during its set-up.
		return nil
	}
	ctx, cancel := context.WithCancel(base)
	var exitErr error
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if exitErr = mgr.Start(ctx); ctx.Err() == nil && (field != "SetUp" || !s.injector.excusesExit()) {
			s.tracker.Fail(fmt.Errorf("the manager for %s has stopped: %w", field, exitErr))
		}
	}()
	*stop = func() error {
		select { // A manager never returns if it is stopped before its cache has synced.
		case <-mgr.Elected():
		case <-stopped:
		case <-time.After(startTimeout):
		}
		cancel()
		select {
		case <-stopped:
			if !errors.Is(exitErr, context.DeadlineExceeded) { // Other errors come from the crash.
				return nil
			}
		case <-time.After(stepTimeout):
		}
		return fmt.Errorf("the manager for %s does not stop: a reconciler ignores its context, or the cache never synced",
			field)
	}
	return nil
}

// end wipes while the webhooks still answer.
func (s *stage) end(ctx context.Context) error {
	s.tracker.Resume()
	return errors.Join(s.stopOperator(), s.stopStandIns(), s.cluster.wipe(context.WithoutCancel(ctx), s.tracker, false),
		s.stopWebhooks())
}
