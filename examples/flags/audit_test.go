package main

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
)

var _ = It("misses nothing in an audit", func(ctx SpecContext) {
	cluster := &v1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: clusterName},
		Spec:       v1.ClusterSpec{Banner: "Welcome", Flags: map[string]string{"dns.cache": "on", "log": "off"}},
	}
	source := secret(pullSecret, "first")
	Expect(op.Create(ctx, source)).Error().To(Succeed())
	Expect(op.Create(ctx, cluster)).Error().To(Succeed())
	DeferCleanup(cleanUp)
	Expect(op.EditStatus(ctx, cluster, func() {
		cluster.Status.Heartbeat = 1
		meta.SetStatusCondition(&cluster.Status.Conditions,
			metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Quorum", Message: "3 of 3"})
	})).Error().To(Succeed())

	Expect(op.AuditWith(ctx, envtest.AuditOptions{Deletions: true},
		cluster, source, secret(nodePullSecret, ""),
		configMap("dns"), configMap("banner"), configMap("health"))).To(envtest.MissNothing())
})
