package main

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/tracked/api/v1"
)

var _ = It("misses nothing in an audit", func(ctx SpecContext) {
	// An audit forces every request after each edit, so other specs' Inventories would slow it down.
	var earlier v1.InventoryList
	Expect(env.Client.List(ctx, &earlier)).To(Succeed())
	for _, inventory := range earlier.Items {
		Expect(env.Client.Delete(ctx, &inventory)).To(Succeed())
	}

	namespace, err := env.NewNamespace(ctx)
	Expect(err).NotTo(HaveOccurred())
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	byName, byLabel := &corev1.Secret{ObjectMeta: named("named")}, &corev1.ConfigMap{ObjectMeta: named("picked")}
	byLabel.Labels = map[string]string{"app": "shop"}
	for _, source := range []client.Object{byName, byLabel} {
		setToken(source, "first")
		Expect(op.Create(ctx, source)).Error().To(Succeed())
	}
	inventory := &v1.Inventory{ObjectMeta: named("shop"), Spec: finding("named", "shop")}
	Expect(op.Create(ctx, inventory)).Error().To(Succeed())

	output := &corev1.ConfigMap{ObjectMeta: named("shop")}
	Expect(op.AuditWith(ctx, envtest.AuditOptions{Deletions: true},
		inventory, byName, byLabel, output)).To(envtest.MissNothing())
})
