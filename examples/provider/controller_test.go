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

		during(ctx, func() error {
			for _, obj := range []client.Object{config, otherConfig, secret, otherSecret, revision, bystander} {
				if err := env.Client.Create(ctx, obj); err != nil {
					return err
				}
			}
			return nil
		})
	})

	wakeTheRevisionAlone := func() types.GomegaMatcher { return And(wake(revision), Not(wake(bystander))) }

	// envtest runs no Deployment controller, so the test plays its part.
	setAvailable := func(ctx context.Context, status corev1.ConditionStatus) envtest.Activity {
		return editStatus(ctx, deployment, func() {
			deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: "Available", Status: status}}
		})
	}

	It("wakes when the Deployment turns healthy or unhealthy", func(ctx SpecContext) {
		Expect(health(ctx, revision)).To(Equal("False DeploymentUnavailable"))

		Expect(setAvailable(ctx, corev1.ConditionTrue)).To(wakeTheRevisionAlone())
		Expect(health(ctx, revision)).To(Equal("True DeploymentAvailable"))

		Expect(setAvailable(ctx, corev1.ConditionFalse)).To(wakeTheRevisionAlone())
		Expect(health(ctx, revision)).To(Equal("False DeploymentUnavailable"))
	})

	It("polls, with no error, while the Deployment is unavailable", func(ctx SpecContext) {
		setAvailable(ctx, corev1.ConditionTrue)
		runs := setAvailable(ctx, corev1.ConditionFalse)
		Expect(runs).To(envtest.HaveRequeued())
		Expect(runs.Reconciles).To(HaveEach(HaveField("Err", Succeed())))
	})

	It("takes its pace from the environment and from flags, which win", func(ctx SpecContext) {
		GinkgoT().Setenv("CONTROLLER_OPTIONS", "revision.driftInterval=6h, *.jitter=never")
		setAvailable(ctx, corev1.ConditionTrue)
		tuned := startWith(ctx, "--controller-option=revision.driftInterval=1h", "--controller-option=*.burst=10")

		runs, err := tuned.During(ctx, func() error {
			edit(ctx, revision, func() { revision.Spec.Image = "example.com/provider:v2" })
			return nil
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(runs.Reconciles).To(ContainElement(HaveField("Result.RequeueAfter", time.Hour)))
	})

	It("never requeues after a success by default", func(ctx SpecContext) {
		withoutRequeue := And(wake(revision), Not(envtest.HaveRequeued()))
		Expect(setAvailable(ctx, corev1.ConditionTrue)).To(withoutRequeue)
		Expect(remove(ctx, secret)).To(withoutRequeue)
		Expect(remove(ctx, config)).To(withoutRequeue)
	})

	It("wakes only the revisions that name a config", func(ctx SpecContext) {
		sibling := newRevision("aws-next", config, secret)
		create(ctx, sibling)

		runs := edit(ctx, config, func() { config.Spec = v1.ConfigSpec{Replicas: 3, Args: []string{"--debug"}} })
		Expect(runs).To(And(wake(revision), wake(sibling), Not(wake(bystander))))
		Expect(refresh(ctx, deployment).Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))
		Expect(deployment.Spec.Template.Spec.Containers[0].Args).To(ConsistOf("--debug"))
	})

	It("follows a reference that is pointed elsewhere", func(ctx SpecContext) {
		Expect(edit(ctx, revision, func() { revision.Spec.ConfigRef.Name = otherConfig.Name })).To(wake(revision))
		Expect(edit(ctx, config, func() { config.Spec.Replicas++ })).To(envtest.BeQuiet())
		Expect(edit(ctx, otherConfig, func() { otherConfig.Spec.Replicas++ })).To(wake(revision))
	})

	It("restarts the Pods when their Secret is rotated", func(ctx SpecContext) {
		before := refresh(ctx, deployment).Spec.Template.Annotations[checksumAnnotation]
		Expect(edit(ctx, secret, func() { secret.Data["TOKEN"] = []byte("second") })).To(wakeTheRevisionAlone())
		Expect(refresh(ctx, deployment).Spec.Template.Annotations[checksumAnnotation]).NotTo(Equal(before))
	})

	It("says what is missing, and wakes when it arrives", func(ctx SpecContext) {
		remove(ctx, secret)
		Expect(remove(ctx, config)).To(wakeTheRevisionAlone())
		Expect(health(ctx, revision)).To(Equal("False ConfigNotFound"))

		Expect(create(ctx, newConfig(config.Name))).To(wakeTheRevisionAlone())
		Expect(health(ctx, revision)).To(Equal("False SecretNotFound"))

		Expect(create(ctx, newSecret(secret.Namespace, secret.Name))).To(wakeTheRevisionAlone())
		Expect(health(ctx, revision)).To(Equal("False DeploymentUnavailable"))
	})

	It("sleeps through replica counts, labels and a Secret that nobody names", func(ctx SpecContext) {
		Expect(editStatus(ctx, deployment, func() { deployment.Status.Replicas++ })).To(envtest.BeQuiet())
		for _, obj := range []client.Object{revision, config, secret, deployment} {
			Expect(edit(ctx, obj, func() { obj.SetLabels(map[string]string{"team": "a"}) })).To(envtest.BeQuiet())
		}
		Expect(create(ctx, newSecret(secret.Namespace, "unused"))).To(envtest.BeQuiet())
		Expect(create(ctx, newSecret(metav1.NamespaceDefault, secret.Name))).To(envtest.BeQuiet())
	})

	It("repairs a Deployment that is edited, disowned or deleted", func(ctx SpecContext) {
		want := refresh(ctx, deployment).Spec.DeepCopy()

		edit(ctx, deployment, func() { deployment.Spec.Template.Spec.Containers[0].Image = "edited" })
		Expect(refresh(ctx, deployment).Spec).To(Equal(*want))

		edit(ctx, deployment, func() { deployment.OwnerReferences = nil })
		Expect(metav1.IsControlledBy(refresh(ctx, deployment), revision)).To(BeTrue())

		remove(ctx, deployment)
		Expect(refresh(ctx, deployment).Spec).To(Equal(*want))
	})

	It("repairs its own condition", func(ctx SpecContext) {
		editStatus(ctx, revision, func() { revision.Status.Conditions[0].Status = metav1.ConditionTrue })
		Expect(health(ctx, revision)).To(Equal("False DeploymentUnavailable"))
	})

	It("writes nothing when asked to look again", func(ctx SpecContext) {
		runs := edit(ctx, revision, func() {
			metav1.SetMetaDataAnnotation(&revision.ObjectMeta, "quietwatch.dev/reconcile-requested-at", "now")
		})
		Expect(runs).To(And(wake(revision), Not(envtest.HaveWritten())))
	})
})

func wake(revision *v1.Revision) types.GomegaMatcher {
	return envtest.HaveReconciled("revision", client.ObjectKeyFromObject(revision))
}

func health(ctx context.Context, revision *v1.Revision) string {
	GinkgoHelper()
	condition := meta.FindStatusCondition(refresh(ctx, revision).Status.Conditions, v1.Healthy)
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
