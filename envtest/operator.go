package envtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

// stopTimeout is longer than a manager's default grace period.
const stopTimeout = time.Minute

// Operator is a manager whose controllers are observed. Make one with [NewOperator].
type Operator struct {
	// Manager is where to set controllers up. Start it with the Operator's Start, not its own.
	Manager manager.Manager

	tracker     *settle.Tracker
	judge       *effect.Judge
	admin       *rest.Config  // without impersonation
	client      client.Client // likewise
	forStandIns manager.Options
	step        sync.Mutex // held throughout a step

	mu       sync.Mutex
	standIns manager.Manager    // nil if there are none
	cancel   context.CancelFunc // nil until Start
	stopped  chan struct{}
	exitErr  error // set before stopped closes
}

// NewOperator makes a manager that sees every controller added to it, with no change to their code. It turns off
// the metrics port and the check for unique controller names, unless opts sets them.
//
// Adding a controller whose requests are not reconcile.Request is an error.
func NewOperator(cfg *rest.Config, opts manager.Options) (*Operator, error) {
	if cfg == nil {
		return nil, errors.New("envtest: NewOperator: the config is nil: pass the Environment's Config")
	}
	tracker, forStandIns := settle.NewTracker(), settle.StandInOptions(opts)
	mgr, err := tracker.NewManager(cfg, opts, false)
	if err != nil {
		return nil, fmt.Errorf("envtest: making the manager: %w", err)
	}
	judge, err := effect.NewJudge(cfg, mgr.GetRESTMapper())
	if err != nil {
		return nil, fmt.Errorf("envtest: %w", err)
	}
	admin := effect.Unrestricted(cfg)
	live, err := client.New(admin, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, fmt.Errorf("envtest: %w", err)
	}
	return &Operator{
		Manager: mgr, tracker: tracker, judge: judge, admin: admin, client: live, forStandIns: forStandIns,
		stopped: make(chan struct{}),
	}, nil
}

// Start starts the manager. It returns once the operator has settled, and its webhook server answers if it has
// webhooks. The context bounds only that wait: the operator runs until Stop.
//
// If the cache is forbidden to list or watch a kind, Start fails within a second. So does any later step.
// After a failed start, the manager is told to stop.
func (o *Operator) Start(ctx context.Context) error {
	defer o.tracker.Hold()()
	cancel, err := o.launch(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	if err := o.tracker.Settle(ctx); err != nil {
		cancel()
		return fmt.Errorf("envtest: starting the operator: %w", err)
	}
	return nil
}

func (o *Operator) launch(ctx context.Context) (context.CancelFunc, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cancel != nil {
		return nil, errors.New("envtest: an operator starts only once: make another with NewOperator")
	}
	ctx, o.cancel = context.WithCancel(ctx)
	cancel, standIns := o.cancel, o.standIns
	go func() {
		defer close(o.stopped)
		var both sync.WaitGroup
		var standInErr error
		if standIns != nil {
			both.Go(func() { standInErr = o.run(ctx, standIns, "the manager of the stand-ins") })
		}
		err := o.run(ctx, o.Manager, "the manager")
		cancel()
		both.Wait()
		o.exitErr = cmp.Or(err, standInErr)
	}()
	return o.cancel, nil
}

func (o *Operator) run(ctx context.Context, mgr manager.Manager, name string) error {
	err := mgr.Start(ctx)
	if err != nil {
		o.tracker.Fail(fmt.Errorf("%s failed: %w", name, err))
	} else {
		o.tracker.Fail(errors.New("the operator has stopped"))
	}
	return err
}

// Stop stops the manager, waits for it, and returns its error. Calling it again, before Start or on nil is
// harmless.
func (o *Operator) Stop() error {
	if o == nil || o.cancelFunc() == nil {
		return nil
	}
	o.cancelFunc()()
	select {
	case <-o.stopped:
		return o.exitErr
	case <-time.After(stopTimeout):
		return fmt.Errorf("envtest: the manager has not stopped after %s: "+
			"a reconciler ignores its context, or the cache never synced", stopTimeout)
	}
}

func (o *Operator) cancelFunc() context.CancelFunc {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.cancel
}
