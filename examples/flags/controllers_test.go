package main

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
)

// cleanUp leaves what the Cluster owns to the stand-in for the garbage collector.
func cleanUp(ctx SpecContext) {
	Expect(op.Delete(ctx, &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: clusterName}})).Error().To(Succeed())
	Expect(env.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(namespace))).To(Succeed())
}

var _ = Describe("Controllers on one Cluster", func() {
	var cluster *v1.Cluster

	BeforeEach(func(ctx SpecContext) {
		cluster = &v1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: clusterName},
			Spec:       v1.ClusterSpec{Banner: "Welcome", Flags: map[string]string{"dns.cache": "on", "log": "on"}},
		}
		Expect(op.Create(ctx, cluster)).Error().To(Succeed())
	})

	AfterEach(cleanUp)

	It("wakes dns alone when one of its flags comes, changes or goes", func(ctx SpecContext) {
		Expect(op.Edit(ctx, cluster, func() { cluster.Spec.Flags["dns.ttl"] = "30" })).To(wakeOnly("dns"))
		Expect(published("dns")).To(Equal(`"dns.cache": "on"` + "\n" + `"dns.ttl": "30"` + "\n"))

		Expect(op.Edit(ctx, cluster, func() { cluster.Spec.Flags["dns.ttl"] = "" })).To(wakeOnly("dns"))
		Expect(op.Edit(ctx, cluster, func() { delete(cluster.Spec.Flags, "dns.cache") })).To(wakeOnly("dns"))
		Expect(published("dns")).To(Equal(`"dns.ttl": ""` + "\n"))
	})

	It("wakes banner alone for its field", func(ctx SpecContext) {
		Expect(op.Edit(ctx, cluster, func() { cluster.Spec.Banner = "Upgrade at noon" })).To(wakeOnly("banner"))
		Expect(published("banner")).To(Equal("Upgrade at noon"))
	})

	It("wakes health alone for a condition, and nobody for its timestamp", func(ctx SpecContext) {
		down := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "NoQuorum", Message: "1 of 3"}
		Expect(op.EditStatus(ctx, cluster, func() { meta.SetStatusCondition(&cluster.Status.Conditions, down) })).
			To(wakeOnly("health"))
		Expect(published("health")).To(Equal(`Ready=False NoQuorum "1 of 3"` + "\n"))

		later := metav1.NewTime(time.Now().Add(time.Hour))
		Expect(op.EditStatus(ctx, cluster, func() { cluster.Status.Conditions[0].LastTransitionTime = later })).
			To(envtest.BeQuiet())
	})

	It("wakes pull-secret alone when its Secret comes, changes or goes", func(ctx SpecContext) {
		source := secret(pullSecret, "first")
		Expect(op.Create(ctx, source)).To(wakeOnly("pull-secret"))
		Expect(copied()).To(Equal(source.Data))

		Expect(op.Edit(ctx, source, func() { source.Data["token"] = []byte("second") })).To(wakeOnly("pull-secret"))
		Expect(copied()).To(Equal(source.Data))

		Expect(op.Delete(ctx, source)).To(wakeOnly("pull-secret"))
		Expect(copied()).To(BeEmpty())
	})

	It("sleeps through a heartbeat and a flag that nobody reads", func(ctx SpecContext) {
		Expect(op.EditStatus(ctx, cluster, func() { cluster.Status.Heartbeat++ })).To(envtest.BeQuiet())
		Expect(op.Edit(ctx, cluster, func() { cluster.Spec.Flags["log"] = "off" })).To(envtest.BeQuiet())
	})

	It("sleeps through another Secret and another Cluster", func(ctx SpecContext) {
		Expect(op.Create(ctx, secret("other", "first"))).To(envtest.BeQuiet())

		other := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
		Expect(op.Create(ctx, other)).To(envtest.BeQuiet())
		Expect(op.Delete(ctx, other)).To(envtest.BeQuiet())
	})

	DescribeTable("repairs a ConfigMap that is edited, disowned or deleted", func(ctx SpecContext, name string) {
		want, target := published(name), configMap(name)

		Expect(op.Edit(ctx, target, func() { target.Data[contentKey] = "edited" })).To(wakeOnly(name))
		Expect(published(name)).To(Equal(want))

		Expect(op.Edit(ctx, target, func() { target.OwnerReferences = nil })).To(wakeOnly(name))
		Expect(komega.Get(target)()).To(Succeed())
		Expect(metav1.IsControlledBy(target, cluster)).To(BeTrue())

		Expect(op.Delete(ctx, target)).To(wakeOnly(name))
		Expect(published(name)).To(Equal(want))
	}, Entry(nil, "dns"), Entry(nil, "banner"), Entry(nil, "health"))

	It("repairs the copy of the Secret", func(ctx SpecContext) {
		source, target := secret(pullSecret, "first"), secret(nodePullSecret, "")
		Expect(op.Create(ctx, source)).Error().To(Succeed())

		Expect(op.Edit(ctx, target, func() { target.Data["token"] = []byte("edited") })).To(wakeOnly("pull-secret"))
		Expect(copied()).To(Equal(source.Data))
	})

	It("writes nothing when asked to look again", func(ctx SpecContext) {
		runs, err := op.Edit(ctx, cluster, func() {
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, "quietwatch.dev/reconcile-requested-at", "now")
		})
		Expect(err).NotTo(HaveOccurred())
		for _, controller := range controllers {
			Expect(runs).To(envtest.HaveReconciled(controller, client.ObjectKeyFromObject(cluster)))
		}
		Expect(runs).NotTo(envtest.HaveWritten())
	})
})

var controllers = []string{"dns", "banner", "health", "pull-secret"}

func wakeOnly(controller string) types.GomegaMatcher {
	others := slices.DeleteFunc(slices.Clone(controllers), func(name string) bool { return name == controller })
	return And(envtest.HaveReconciled(controller, client.ObjectKey{Name: clusterName}), envtest.BeQuiet(others...))
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func secret(name, token string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Data:       map[string][]byte{"token": []byte(token)},
	}
}

func published(name string) string {
	GinkgoHelper()
	target := configMap(name)
	Expect(komega.Get(target)()).To(Succeed())
	return target.Data[contentKey]
}

func copied() map[string][]byte {
	GinkgoHelper()
	target := secret(nodePullSecret, "")
	Expect(komega.Get(target)()).To(Succeed())
	return target.Data
}
