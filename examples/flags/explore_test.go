//go:build explore

package main

import (
	"context"
	"errors"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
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
		cluster := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: clusterName}}
		cluster.Spec.Flags = map[string]string{"dns.cache": "on"}
		source := secret(pullSecret, "first")
		return envtest.Scenario{
			Config: restricted, Options: managerOptions, SetUp: setUp,
			Steps: []envtest.Step{
				{Name: "create", Do: func(ctx context.Context, c client.Client) error {
					return errors.Join(c.Create(ctx, source), c.Create(ctx, cluster))
				}},
				{Name: "remove the pull secret", Do: func(ctx context.Context, c client.Client) error {
					return c.Delete(ctx, source)
				}},
			},
		}
	})).To(envtest.Recover())
}
