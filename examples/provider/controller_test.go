package main

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/provider/api/v1"
)

var _ = Describe("The revision controller", func() {
	var (
		config, otherConfig *v1.Config
		secret, otherSecret *corev1.Secret
		revision, bystander *v1.Revision
		deployment          *appsv1.Deployment
	)

	BeforeEach(func(ctx SpecContext) {
		namespace, err := env.NewNamespace(ctx)
		Expect(err).NotTo(HaveOccurred())
		config, otherConfig = newConfig(namespace+"-debug"), newConfig(namespace+"-default")
		secret, otherSecret = newSecret(namespace, "aws"), newSecret(namespace, "gcp")
		revision, bystander = newRevision("aws", config, secret), newRevision("gcp", otherConfig, otherSecret)
		deployment = &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: revision.Name}}

		for _, obj := range []client.Object{config, otherConfig, secret, otherSecret, revision, bystander} {
			Expect(op.Create(ctx, obj)).Error().To(Succeed())
		}
	})

	wakeTheRevisionAlone := func() types.GomegaMatcher { return And(wake(revision), Not(wake(bystander))) }

	// The stand-ins pass a Pod's readiness on to its Deployment.
	setReady := func(ctx context.Context, status corev1.ConditionStatus) (envtest.Activity, error) {
		var pods corev1.PodList
		Expect(komega.Get(deployment)()).To(Succeed())
		Expect(komega.List(&pods, client.InNamespace(deployment.Namespace),
			client.MatchingLabels(deployment.Spec.Selector.MatchLabels))()).To(Succeed())
		pod := &pods.Items[0]
		return op.EditStatus(ctx, pod, func() {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}
		})
	}

	It("wakes when the Deployment turns healthy or unhealthy", func(ctx SpecContext) {
		Expect(health(revision)).To(Equal("True DeploymentAvailable"))

		Expect(setReady(ctx, corev1.ConditionFalse)).To(wakeTheRevisionAlone())
		Expect(health(revision)).To(Equal("False DeploymentUnavailable"))

		Expect(setReady(ctx, corev1.ConditionTrue)).To(wakeTheRevisionAlone())
		Expect(health(revision)).To(Equal("True DeploymentAvailable"))
	})

	It("polls, with no error, while the Deployment is unavailable", func(ctx SpecContext) {
		Expect(setReady(ctx, corev1.ConditionFalse)).To(
			And(envtest.HaveRequeued(), HaveField("Reconciles", HaveEach(HaveField("Err", Succeed())))))
	})

	It("takes its pace from the environment and from flags, which win", func(ctx SpecContext) {
		GinkgoT().Setenv("CONTROLLER_OPTIONS", "revision.driftInterval=6h, *.jitter=never")
		tuned := startWith(ctx, "--controller-option=revision.driftInterval=1h", "--controller-option=*.burst=10")

		Expect(tuned.Edit(ctx, revision, func() { revision.Spec.Image = "example.com/provider:v2" })).To(
			HaveField("Reconciles", ContainElement(HaveField("Result.RequeueAfter", time.Hour))))
	})

	It("never requeues after a success by default", func(ctx SpecContext) {
		withoutRequeue := And(wake(revision), Not(envtest.HaveRequeued()))
		Expect(op.Edit(ctx, config, func() { config.Spec.Replicas++ })).To(withoutRequeue)
		Expect(op.Delete(ctx, secret)).To(withoutRequeue)
		Expect(op.Delete(ctx, config)).To(withoutRequeue)
	})

	It("wakes only the revisions that name a config", func(ctx SpecContext) {
		sibling := newRevision("aws-next", config, secret)
		Expect(op.Create(ctx, sibling)).Error().To(Succeed())

		Expect(op.Edit(ctx, config, func() { config.Spec = v1.ConfigSpec{Replicas: 3, Args: []string{"--debug"}} })).
			To(And(wake(revision), wake(sibling), Not(wake(bystander))))
		Expect(komega.Get(deployment)()).To(Succeed())
		Expect(deployment.Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))
		Expect(deployment.Spec.Template.Spec.Containers[0].Args).To(ConsistOf("--debug"))
	})

	It("follows a reference that is pointed elsewhere", func(ctx SpecContext) {
		Expect(op.Edit(ctx, revision, func() { revision.Spec.ConfigRef.Name = otherConfig.Name })).To(wake(revision))
		Expect(op.Edit(ctx, config, func() { config.Spec.Replicas++ })).To(envtest.BeQuiet())
		Expect(op.Edit(ctx, otherConfig, func() { otherConfig.Spec.Replicas++ })).To(wake(revision))
	})

	It("restarts the Pods when their Secret is rotated", func(ctx SpecContext) {
		Expect(komega.Get(deployment)()).To(Succeed())
		before := deployment.Spec.Template.Annotations[checksumAnnotation]
		Expect(op.Edit(ctx, secret, func() { secret.Data["TOKEN"] = []byte("second") })).To(wakeTheRevisionAlone())
		Expect(komega.Get(deployment)()).To(Succeed())
		Expect(deployment.Spec.Template.Annotations[checksumAnnotation]).NotTo(Equal(before))
	})

	It("says what is missing, and wakes when it arrives", func(ctx SpecContext) {
		Expect(op.Delete(ctx, secret)).Error().To(Succeed())
		Expect(op.Delete(ctx, config)).To(wakeTheRevisionAlone())
		Expect(health(revision)).To(Equal("False ConfigNotFound"))

		Expect(op.Create(ctx, newConfig(config.Name))).To(wakeTheRevisionAlone())
		Expect(health(revision)).To(Equal("False SecretNotFound"))

		Expect(op.Create(ctx, newSecret(secret.Namespace, secret.Name))).To(wakeTheRevisionAlone())
		Expect(health(revision)).To(Equal("True DeploymentAvailable"))
	})

	It("sleeps through replica counts, labels and a Secret that nobody names", func(ctx SpecContext) {
		Expect(op.EditStatus(ctx, deployment, func() { deployment.Status.Replicas++ })).To(envtest.BeQuiet())
		for _, obj := range []client.Object{revision, config, secret, deployment} {
			Expect(op.Edit(ctx, obj, func() { obj.SetLabels(map[string]string{"team": "a"}) })).To(envtest.BeQuiet())
		}
		Expect(op.Create(ctx, newSecret(secret.Namespace, "unused"))).To(envtest.BeQuiet())
		Expect(op.Create(ctx, newSecret(metav1.NamespaceDefault, secret.Name))).To(envtest.BeQuiet())
	})

	It("repairs a Deployment that is edited, disowned or deleted", func(ctx SpecContext) {
		Expect(komega.Get(deployment)()).To(Succeed())
		want := deployment.Spec.DeepCopy()

		Expect(op.Edit(ctx, deployment, func() { deployment.Spec.Template.Spec.Containers[0].Image = "edited" })).
			Error().To(Succeed())
		Expect(komega.Object(deployment)()).To(HaveField("Spec", *want))

		Expect(op.Edit(ctx, deployment, func() { deployment.OwnerReferences = nil })).Error().To(Succeed())
		Expect(komega.Get(deployment)()).To(Succeed())
		Expect(metav1.IsControlledBy(deployment, revision)).To(BeTrue())

		Expect(op.Delete(ctx, deployment)).Error().To(Succeed())
		Expect(komega.Object(deployment)()).To(HaveField("Spec", *want))
	})

	It("repairs its own condition", func(ctx SpecContext) {
		Expect(op.EditStatus(ctx, revision, func() { revision.Status.Conditions[0].Status = metav1.ConditionFalse })).
			Error().To(Succeed())
		Expect(health(revision)).To(Equal("True DeploymentAvailable"))
	})

	It("writes nothing when asked to look again", func(ctx SpecContext) {
		Expect(op.Edit(ctx, revision, func() {
			metav1.SetMetaDataAnnotation(&revision.ObjectMeta, "quietwatch.dev/reconcile-requested-at", "now")
		})).To(And(wake(revision), Not(envtest.HaveWritten())))
	})
})

func wake(revision *v1.Revision) types.GomegaMatcher {
	return envtest.HaveReconciled("revision", client.ObjectKeyFromObject(revision))
}

func health(revision *v1.Revision) string {
	GinkgoHelper()
	Expect(komega.Get(revision)()).To(Succeed())
	condition := meta.FindStatusCondition(revision.Status.Conditions, v1.Healthy)
	Expect(condition).NotTo(BeNil())
	return string(condition.Status) + " " + condition.Reason
}

func newConfig(name string) *v1.Config {
	return &v1.Config{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.ConfigSpec{Replicas: 1}}
}

func newSecret(namespace, name string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Data:       map[string][]byte{"TOKEN": []byte("first")},
	}
}

func newRevision(name string, config *v1.Config, secret *corev1.Secret) *v1.Revision {
	return &v1.Revision{
		ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: name},
		Spec: v1.RevisionSpec{
			Image:     "example.com/provider:v1",
			ConfigRef: v1.Reference{Name: config.Name},
			SecretRef: v1.Reference{Name: secret.Name},
		},
	}
}
