package main

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/moved/api/v1"
	"github.com/quietwatch/quietwatch/examples/moved/site"
	"github.com/quietwatch/quietwatch/explain"
)

// This test uses the harness with plain package testing, and no Gomega.
func TestTheSampleSite(t *testing.T) {
	ctx, opts := t.Context(), managerOptions()
	ctrl.SetLogger(logr.Discard())
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	env, err := envtest.Start(ctx, envtest.Options{Scheme: opts.Scheme, CRDPaths: []string{"config/crd"}})
	check(err)
	t.Cleanup(func() { check(env.Stop()) })
	restricted, err := env.ConfigFor(ctx, "config/rbac/role.yaml")
	check(err)
	op, err := envtest.NewOperator(restricted, opts)
	check(err)
	t.Cleanup(func() { check(op.Stop()) })
	check(setUp(op.Manager))
	check(op.AddStandIns(envtest.Workloads))
	check(op.Start(ctx))

	sample, key := &v1.Site{}, client.ObjectKey{Namespace: "default", Name: "shop"}
	manifest, err := os.ReadFile("config/sample.yaml")
	check(errors.Join(err, yaml.UnmarshalStrict(manifest, sample)))
	sample.Namespace = key.Namespace

	// It steps through its phases by its own status writes, with no conflict on those, and follows its Pod.
	activity, err := op.Create(ctx, sample)
	check(err)
	for _, run := range activity.Reconciles {
		// The stand-in writes the Deployment's status at any time, as the real controller does.
		if !apierrors.IsConflict(run.Err) || !strings.Contains(run.Err.Error(), "deployments.apps") {
			check(run.Err)
		}
	}
	check(env.Client.Get(ctx, key, sample))
	if want := (v1.SiteStatus{Phase: v1.Serving, ReadyPods: 1, ObservedGeneration: 1}); sample.Status != want {
		t.Fatalf("with a ready Pod, the status is %+v", sample.Status)
	}

	// Once it has settled, a reconcile sends no write.
	var pods corev1.PodList
	check(env.Client.List(ctx, &pods, client.MatchingLabels{site.Label: key.Name}))
	pod := &pods.Items[0]
	activity, err = op.EditStatus(ctx, pod, func() { pod.Status.Message = "nothing that the reconciler reads" })
	if check(err); len(activity.Reconciles) != 1 || activity.Reconciles[0].Writes != 0 {
		t.Fatalf("an idle event led to %+v", activity.Reconciles)
	}

	// Its periodic requeue changes nothing.
	activity, err = op.Advance(ctx, time.Hour)
	if check(err); len(activity.Reconciles) == 0 || len(activity.Changes) > 0 {
		t.Fatalf("an hour led to %d reconciles, which changed %+v", len(activity.Reconciles), activity.Changes)
	}

	// It still repairs a child.
	page := &corev1.ConfigMap{}
	check(env.Client.Get(ctx, key, page))
	activity, err = op.Edit(ctx, page, func() { page.Data["index.html"] = "defaced" })
	check(errors.Join(err, env.Client.Get(ctx, key, page)))
	if len(activity.Changes) != 1 || page.Data["index.html"] != sample.Spec.Page {
		t.Fatalf("after the changes %+v, the page is %q", activity.Changes, page.Data["index.html"])
	}

	diagnoses, err := explain.Diagnoses(op.Manager)
	if check(err); len(diagnoses) > 0 {
		t.Fatalf("the reconciler has problems: %v", diagnoses)
	}
}
