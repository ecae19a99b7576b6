//go:build explore

package main

import (
	"context"
	"errors"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/tracked/api/v1"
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
		source := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "named"}}
		setToken(source, "first")
		inventory := &v1.Inventory{Spec: finding("named", "shop")}
		inventory.Namespace, inventory.Name = "default", "shop"
		return envtest.Scenario{
			Config: restricted, Options: managerOptions, SetUp: setUp,
			Steps: []envtest.Step{
				{Name: "create", Do: func(ctx context.Context, c client.Client) error {
					return errors.Join(c.Create(ctx, source), c.Create(ctx, inventory))
				}},
				{Name: "remove the source", Do: func(ctx context.Context, c client.Client) error {
					return c.Delete(ctx, source)
				}},
			},
		}
	})).To(envtest.Recover())
}
