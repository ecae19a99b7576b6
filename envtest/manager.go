package envtest

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
)

type observedManager struct {
	manager.Manager
	tracker  *settle.Tracker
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
	tracker *settle.Tracker
	started func()
}

func (l lifetime) Start(ctx context.Context) error {
	l.started()
	<-ctx.Done()
	l.tracker.Busy("the manager to stop")
	return nil
}

func (lifetime) NeedLeaderElection() bool { return false }
