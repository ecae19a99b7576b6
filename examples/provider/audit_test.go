package main

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/provider/api/v1"
)

var _ = It("misses nothing in an audit", func(ctx SpecContext) {
	// An audit forces every request after each edit, so other specs' Revisions would slow it down.
	var earlier v1.RevisionList
	Expect(env.Client.List(ctx, &earlier)).To(Succeed())
	for _, revision := range earlier.Items {
		Expect(env.Client.Delete(ctx, &revision)).To(Succeed())
	}

	namespace, err := env.NewNamespace(ctx)
	Expect(err).NotTo(HaveOccurred())
	config, secret, otherSecret := newConfig(namespace), newSecret(namespace, "aws"), newSecret(namespace, "gcp")
	config.Spec.Args = []string{"--debug"}
	revision := newRevision("provider", config, secret)
	for _, obj := range []client.Object{config, secret, otherSecret, revision} {
		Expect(op.Create(ctx, obj)).Error().To(Succeed())
	}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: revision.Name}}

	Expect(op.AuditWith(ctx, envtest.AuditOptions{Deletions: true},
		revision, config, secret, otherSecret, deployment)).To(envtest.MissNothing())
})
