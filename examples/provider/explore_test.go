//go:build explore

package main

import (
	"context"
	"errors"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/pacing"
)

// An exploration needs an API server to itself. Run it with: go test -tags explore -run Explore
func TestExplore(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	ctrl.SetLogger(logr.Discard())
	env, err := envtest.Start(ctx, envtest.Options{
		CRDPaths: []string{"config/crd"}, WebhookPaths: []string{"config/webhook"},
	})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(env.Stop()).To(Succeed()) }()
	restricted, err := env.ConfigFor(ctx, "config/rbac/role.yaml")
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(env.Explore(ctx, envtest.ExploreOptions{}, func() envtest.Scenario {
		config, secret := newConfig("default"), newSecret("default", "aws")
		revision := newRevision("aws", config, secret)
		return envtest.Scenario{
			Config: restricted, Options: managerOptions, Webhooks: setUpWebhook,
			SetUp:    func(mgr ctrl.Manager) error { return setUp(mgr, &pacing.Overrides{}) },
			StandIns: []envtest.StandIn{envtest.Workloads},
			Steps: []envtest.Step{
				{Name: "create", Do: func(ctx context.Context, c client.Client) error {
					return errors.Join(c.Create(ctx, config), c.Create(ctx, secret), c.Create(ctx, revision))
				}},
				{Name: "rotate the Secret", Do: func(ctx context.Context, c client.Client) error {
					secret.Data["TOKEN"] = []byte("second")
					return c.Update(ctx, secret)
				}},
			},
		}
	})).To(envtest.Recover())
}
