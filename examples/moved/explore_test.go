//go:build explore

package main

import (
	"context"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
)

// An exploration needs an API server to itself. Run it with: go test -tags explore -run Explore
func TestExplore(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	ctrl.SetLogger(logr.Discard())
	env, err := envtest.Start(ctx, envtest.Options{CRDPaths: []string{"config/crd"}})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(env.Stop()).To(Succeed()) }()
	restricted, err := env.ConfigFor(ctx, "config/rbac/role.yaml")
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(env.Explore(ctx, envtest.ExploreOptions{}, func() envtest.Scenario {
		shop := &v1.Site{Spec: v1.SiteSpec{Image: "nginx:1.29", Page: "Open"}}
		shop.Namespace, shop.Name = "default", "shop"
		return envtest.Scenario{
			Config: restricted, Options: managerOptions, SetUp: setUp, StandIns: []envtest.StandIn{envtest.Workloads},
			Steps: []envtest.Step{
				{Name: "create", Do: func(ctx context.Context, c client.Client) error {
					return c.Create(ctx, shop)
				}},
				{Name: "change the page", Do: func(ctx context.Context, c client.Client) error {
					return c.Patch(ctx, shop, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"page":"Closed"}}`)))
				}},
			},
		}
	})).To(envtest.Recover())
}
