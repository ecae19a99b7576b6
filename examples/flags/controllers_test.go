package main

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
)

var _ = Describe("Controllers on one Cluster", func() {
	var cluster *v1.Cluster

	BeforeEach(func(ctx SpecContext) {
		cluster = &v1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: clusterName},
			Spec:       v1.ClusterSpec{Banner: "Welcome", Flags: map[string]string{"dns.cache": "on", "log": "on"}},
		}
		create(ctx, cluster)
	})

	// envtest collects no garbage, so what the Cluster owned goes by hand.
	AfterEach(func(ctx SpecContext) {
		remove(ctx, cluster)
		Expect(env.Client.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(namespace))).To(Succeed())
		Expect(env.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(namespace))).To(Succeed())
	})

	It("wakes dns alone when one of its flags comes, changes or goes", func(ctx SpecContext) {
		Expect(edit(ctx, cluster, func() { cluster.Spec.Flags["dns.ttl"] = "30" })).To(wakeOnly("dns"))
		Expect(published(ctx, "dns")).To(Equal(`"dns.cache": "on"` + "\n" + `"dns.ttl": "30"` + "\n"))

		Expect(edit(ctx, cluster, func() { cluster.Spec.Flags["dns.ttl"] = "" })).To(wakeOnly("dns"))
		Expect(edit(ctx, cluster, func() { delete(cluster.Spec.Flags, "dns.cache") })).To(wakeOnly("dns"))
		Expect(published(ctx, "dns")).To(Equal(`"dns.ttl": ""` + "\n"))
	})

	It("wakes banner alone for its field", func(ctx SpecContext) {
		Expect(edit(ctx, cluster, func() { cluster.Spec.Banner = "Upgrade at noon" })).To(wakeOnly("banner"))
		Expect(published(ctx, "banner")).To(Equal("Upgrade at noon"))
	})

	It("wakes health alone for a condition, and nobody for its timestamp", func(ctx SpecContext) {
		down := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "NoQuorum", Message: "1 of 3"}
		runs := editStatus(ctx, cluster, func() { meta.SetStatusCondition(&cluster.Status.Conditions, down) })
		Expect(runs).To(wakeOnly("health"))
		Expect(published(ctx, "health")).To(Equal(`Ready=False NoQuorum "1 of 3"` + "\n"))

		later := metav1.NewTime(time.Now().Add(time.Hour))
		runs = editStatus(ctx, cluster, func() { cluster.Status.Conditions[0].LastTransitionTime = later })
		Expect(runs).To(envtest.BeQuiet())
	})

	It("wakes pull-secret alone when its Secret comes, changes or goes", func(ctx SpecContext) {
		source := secret(pullSecret, "first")
		Expect(create(ctx, source)).To(wakeOnly("pull-secret"))
		Expect(copied(ctx)).To(Equal(source.Data))

		Expect(edit(ctx, source, func() { source.Data["token"] = []byte("second") })).To(wakeOnly("pull-secret"))
		Expect(copied(ctx)).To(Equal(source.Data))

		Expect(remove(ctx, source)).To(wakeOnly("pull-secret"))
		Expect(copied(ctx)).To(BeEmpty())
	})

	It("sleeps through a heartbeat and a flag that nobody reads", func(ctx SpecContext) {
		Expect(editStatus(ctx, cluster, func() { cluster.Status.Heartbeat++ })).To(envtest.BeQuiet())
		Expect(edit(ctx, cluster, func() { cluster.Spec.Flags["log"] = "off" })).To(envtest.BeQuiet())
	})

	It("sleeps through another Secret and another Cluster", func(ctx SpecContext) {
		Expect(create(ctx, secret("other", "first"))).To(envtest.BeQuiet())

		other := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
		Expect(create(ctx, other)).To(envtest.BeQuiet())
		Expect(remove(ctx, other)).To(envtest.BeQuiet())
	})

	DescribeTable("repairs a ConfigMap that is edited, disowned or deleted", func(ctx SpecContext, name string) {
		want, target := published(ctx, name), configMap(name)

		Expect(edit(ctx, target, func() { target.Data[contentKey] = "edited" })).To(wakeOnly(name))
		Expect(published(ctx, name)).To(Equal(want))

		Expect(edit(ctx, target, func() { target.OwnerReferences = nil })).To(wakeOnly(name))
		Expect(metav1.IsControlledBy(refresh(ctx, target), cluster)).To(BeTrue())

		Expect(remove(ctx, target)).To(wakeOnly(name))
		Expect(published(ctx, name)).To(Equal(want))
	}, Entry(nil, "dns"), Entry(nil, "banner"), Entry(nil, "health"))

	It("repairs the copy of the Secret", func(ctx SpecContext) {
		source, target := secret(pullSecret, "first"), secret(nodePullSecret, "")
		create(ctx, source)

		Expect(edit(ctx, target, func() { target.Data["token"] = []byte("edited") })).To(wakeOnly("pull-secret"))
		Expect(copied(ctx)).To(Equal(source.Data))
	})

	It("writes nothing when asked to look again", func(ctx SpecContext) {
		runs := edit(ctx, cluster, func() {
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, "quietwatch.dev/reconcile-requested-at", "now")
		})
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

func published(ctx context.Context, name string) string {
	GinkgoHelper()
	return refresh(ctx, configMap(name)).Data[contentKey]
}

func copied(ctx context.Context) map[string][]byte {
	GinkgoHelper()
	return refresh(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: nodePullSecret}}).Data
}
