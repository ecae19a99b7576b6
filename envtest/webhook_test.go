package envtest_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// slowServer begins to listen only when it is released.
type slowServer struct {
	webhook.Server
	released chan struct{}
}

func (s slowServer) Start(ctx context.Context) error {
	select {
	case <-s.released:
	case <-ctx.Done():
	}
	return s.Server.Start(ctx)
}

var _ = It("Start waits for the webhook server, if the operator has webhooks", func(ctx SpecContext) {
	server := slowServer{env.WebhookServer(), make(chan struct{})}
	Expect(newOperator(ctrl.Options{WebhookServer: server}).Start(ctx)).To(Succeed())

	op := newOperator(ctrl.Options{WebhookServer: server})
	op.Manager.GetWebhookServer()
	Expect(op.Start(within(ctx, time.Second))).To(MatchError(ContainSubstring("the webhook server to answer")))
	Expect(op.Stop()).To(Succeed())

	for range 2 { // One operator after another gets the port.
		op = newOperator(ctrl.Options{WebhookServer: env.WebhookServer()})
		answers := op.Manager.GetWebhookServer().StartedChecker()
		Expect(op.Start(within(ctx, patience))).To(Succeed())
		Expect(answers(nil)).To(Succeed())
		Expect(op.Stop()).To(Succeed())
	}
})
