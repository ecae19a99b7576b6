package main

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
)

var _ = It("misses nothing in an audit", func(ctx SpecContext) {
	cluster := &v1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: clusterName},
		Spec:       v1.ClusterSpec{Banner: "Welcome", Flags: map[string]string{"dns.cache": "on", "log": "off"}},
	}
	source := secret(pullSecret, "first")
	create(ctx, source)
	create(ctx, cluster)
	DeferCleanup(func(ctx SpecContext) {
		remove(ctx, cluster)
		Expect(env.Client.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(namespace))).To(Succeed())
		Expect(env.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(namespace))).To(Succeed())
	})
	editStatus(ctx, cluster, func() {
		cluster.Status.Heartbeat = 1
		meta.SetStatusCondition(&cluster.Status.Conditions,
			metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Quorum", Message: "3 of 3"})
	})

	Expect(op.AuditWith(ctx, envtest.AuditOptions{Deletions: true},
		cluster, source, secret(nodePullSecret, ""),
		configMap("dns"), configMap("banner"), configMap("health"))).To(envtest.MissNothing())
})
