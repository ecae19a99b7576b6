package settle

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/quietwatch/quietwatch/internal/harness"
)

// NewManager makes a manager whose informers, controllers and writes are tracked. What that of a stand-in does is
// awaited, but is not the operator's.
func (t *Tracker) NewManager(cfg *rest.Config, opts manager.Options, standIn bool) (manager.Manager, error) {
	cfg = Wrap(cfg, &opts, func(next http.RoundTripper) http.RoundTripper {
		return &writeCounter{tracker: t, next: next, standIn: standIn}
	})
	opts.Metrics.BindAddress = cmp.Or(opts.Metrics.BindAddress, "0")
	opts.Controller.SkipNameValidation = cmp.Or(opts.Controller.SkipNameValidation, ptr.To(true))
	kinds := cmp.Or(opts.Cache.Scheme, opts.Scheme, scheme.Scheme)
	opts.Cache.NewInformer = t.newInformers(kinds, opts.Cache.NewInformer, standIn)
	base := BaseOf(opts)
	opts.BaseContext = func() context.Context { return harness.Into(base(), t) }

	mgr, err := manager.New(cfg, opts)
	if err != nil {
		return nil, err
	}
	return &observedManager{Manager: mgr, tracker: t, standIn: standIn},
		mgr.Add(lifetime{t, t.Busy("the manager to start its cache")})
}

// BaseOf returns what gives the base context of a manager with these options.
func BaseOf(opts manager.Options) manager.BaseContextFunc {
	if opts.BaseContext == nil {
		return context.Background
	}
	return opts.BaseContext
}

// Wrap puts a transport around every client that a manager makes from the returned config and the options.
func Wrap(cfg *rest.Config, opts *manager.Options, wrap transport.WrapperFunc) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(wrap)
	if own := opts.Client.HTTPClient; own != nil {
		wrapped := *own
		wrapped.Transport = wrap(cmp.Or(own.Transport, http.DefaultTransport))
		opts.Client.HTTPClient = &wrapped
	}
	return cfg
}

// StandInOptions returns the options for the stand-ins of an operator. Call it before the operator's manager is made,
// which changes the maps in its options.
func StandInOptions(operator manager.Options) manager.Options {
	logger := operator.Logger
	if logger.GetSink() == nil {
		logger = log.Log
	}
	return manager.Options{
		Scheme: operator.Scheme, Logger: logger.WithName("stand-ins").V(1),
		Cache: cache.Options{DefaultNamespaces: namespacesOf(operator.Cache)},
	}
}

// namespacesOf returns those that a cache covers for any kind, without their selectors. It is nil for all.
func namespacesOf(opts cache.Options) map[string]cache.Config {
	named := maps.Clone(opts.DefaultNamespaces)
	for _, byObject := range opts.ByObject {
		if len(named) > 0 {
			maps.Copy(named, byObject.Namespaces)
		}
	}
	if _, all := named[cache.AllNamespaces]; all || len(named) == 0 {
		return nil
	}
	for namespace := range named {
		named[namespace] = cache.Config{}
	}
	return named
}

// ForgetOperator drops what is known of the operator's manager, which must have stopped. Another may then be made.
func (t *Tracker) ForgetOperator() {
	t.notify(func() {
		t.queues = slices.DeleteFunc(t.queues, func(q *queue) bool { return !q.standIn })
		t.gates, t.work = nil, nil
	})
}

type observedManager struct {
	manager.Manager
	tracker  *Tracker
	standIn  bool
	webhooks sync.Once
}

func (m *observedManager) Add(runnable manager.Runnable) error {
	return m.tracker.Add(runnable, m.standIn, m.Manager.Add)
}

// GetWebhookServer is what makes a manager run that server.
func (m *observedManager) GetWebhookServer() webhook.Server {
	server := m.Manager.GetWebhookServer()
	m.webhooks.Do(func() {
		if err := m.Manager.Add(webhookWait{server, m.tracker.Busy("the webhook server to answer")}); err != nil {
			m.tracker.Fail(err)
		}
	})
	return server
}

// webhookWait keeps the operator from settling until its webhook server answers.
type webhookWait struct {
	server   webhook.Server
	answered func()
}

func (w webhookWait) Start(ctx context.Context) error {
	check := w.server.StartedChecker()
	answers := func(context.Context) (bool, error) { return check(&http.Request{}) == nil, nil }
	if wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, answers) == nil {
		w.answered()
	}
	return nil
}

func (webhookWait) NeedLeaderElection() bool { return false }

// lifetime keeps the operator from settling before the manager's cache runs, leader or not, and once the manager
// begins to stop: its controllers are then idle, and its error is still to come.
type lifetime struct {
	tracker *Tracker
	started func()
}

func (l lifetime) Start(ctx context.Context) error {
	l.started()
	<-ctx.Done()
	l.tracker.Busy("the manager to stop")
	return nil
}

func (lifetime) NeedLeaderElection() bool { return false }
