//go:build explore

package main

import (
	"context"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/buckets/api/v1"
	"github.com/quietwatch/quietwatch/examples/buckets/cloud"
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

	scenario := func(reconciler func(ctrl.Manager, cloud.Client) (reconcile.Reconciler, error)) func() envtest.Scenario {
		return func() envtest.Scenario {
			server := httptest.NewServer(cloud.NewServer(cloud.Faults{}))
			t.Cleanup(server.Close)
			api := cloud.Client{URL: server.URL, Timeout: time.Minute}
			logs := &v1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "logs"}}
			return envtest.Scenario{
				Config: restricted, Options: managerOptions,
				SetUp: func(mgr ctrl.Manager) error {
					r, err := reconciler(mgr, api)
					if err != nil {
						return err
					}
					return forBuckets(mgr).Complete(r)
				},
				Steps: []envtest.Step{
					{Name: "create", Do: func(ctx context.Context, c client.Client) error { return c.Create(ctx, logs) }},
					{Name: "delete", Do: func(ctx context.Context, c client.Client) error { return c.Delete(ctx, logs) }},
				},
				Outside: func() map[string]string {
					ledger, err := api.Ledger(ctx)
					g.Expect(err).NotTo(HaveOccurred())
					live := slices.DeleteFunc(ledger.Buckets, func(b cloud.Bucket) bool { return b.Deleted })
					return map[string]string{"buckets": strconv.Itoa(len(live))}
				},
			}
		}
	}

	// The horizon does not move the visibility lag, so that is zero.
	g.Expect(env.Explore(ctx, envtest.ExploreOptions{}, scenario(
		func(mgr ctrl.Manager, api cloud.Client) (reconcile.Reconciler, error) {
			return newReconciler(mgr, api, settings{mode: "finder", lag: 0})
		}))).To(envtest.Recover())

	found, err := env.Explore(ctx, envtest.ExploreOptions{}, scenario(
		func(mgr ctrl.Manager, api cloud.Client) (reconcile.Reconciler, error) {
			return reconcile.AsReconciler(mgr.GetClient(), naive{mgr.GetClient(), api}), nil
		}))
	t.Log(found)
	g.Expect(found, err).NotTo(envtest.Recover())
	g.Expect(found.String()).To(ContainSubstring("Outside buckets has another value"))
}

// naive creates the bucket, and then stores its id. If that write is lost, it creates another.
type naive struct {
	client client.Client
	api    cloud.Client
}

func (n naive) Reconcile(ctx context.Context, obj *v1.Bucket) (ctrl.Result, error) {
	if obj.Status.ID != "" {
		return ctrl.Result{}, nil
	}
	bucket, err := n.api.Create(ctx, cloud.Order{})
	if err != nil {
		return ctrl.Result{}, err
	}
	before := obj.DeepCopy()
	obj.Status.ID = bucket.ID
	return ctrl.Result{}, n.client.Status().Patch(ctx, obj, client.MergeFrom(before))
}
