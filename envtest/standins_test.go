package envtest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

func podTemplate() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "v1"}}},
	}
}

func webDeployment(namespace string) *appsv1.Deployment {
	named := metav1.ObjectMeta{Namespace: namespace, Name: "web"}
	return &appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{
		Replicas: ptr.To[int32](3), Template: podTemplate(),
		Selector: &metav1.LabelSelector{MatchLabels: podTemplate().Labels},
	}}
}

func webStatefulSet() *appsv1.StatefulSet {
	like := webDeployment(namespace)
	return &appsv1.StatefulSet{ObjectMeta: like.ObjectMeta, Spec: appsv1.StatefulSetSpec{
		Replicas: like.Spec.Replicas, Template: like.Spec.Template, Selector: like.Spec.Selector,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
				},
			},
		}},
	}}
}

func oneJob() *batchv1.Job {
	job := &batchv1.Job{Spec: batchv1.JobSpec{Template: podTemplate(), BackoffLimit: ptr.To[int32](0)}}
	job.Namespace, job.Name, job.Spec.Template.Spec.RestartPolicy = namespace, "once", corev1.RestartPolicyNever
	return job
}

func current[T client.Object](ctx context.Context, obj T) T {
	GinkgoHelper()
	Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
	return obj
}

func podNames(ctx context.Context) (names []string) {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(env.Client.List(ctx, &pods, client.InNamespace(namespace))).To(Succeed())
	for _, pod := range pods.Items {
		names = append(names, pod.Name)
	}
	return names
}

var _ = Describe("Stand-ins", func() {
	start := func(ctx context.Context, op *envtest.Operator, r reconcile.Func, standIns ...envtest.StandIn) {
		GinkgoHelper()
		Expect(forConfigMaps(op).Complete(r)).To(Succeed())
		Expect(op.AddStandIns(standIns...)).To(Succeed())
		Expect(op.Start(within(ctx, patience))).To(Succeed())
	}
	plain := func(ctx context.Context, standIns ...envtest.StandIn) *envtest.Operator {
		GinkgoHelper()
		op := newOperator(ctrl.Options{})
		start(ctx, op, idle, standIns...)
		return op
	}

	It("are awaited behind a slow watch, and are not the operator", func(ctx SpecContext) {
		op, web := plain(ctx, envtest.Workloads, envtest.GarbageCollector), webDeployment(namespace)
		proxy.DelayWatches(100 * time.Millisecond)
		Expect(op.Create(ctx, web)).To(And(envtest.BeQuiet(), HaveField("Changes", BeEmpty())))
		Expect(current(ctx, web).Status.AvailableReplicas).To(BeEquivalentTo(3))
		names := podNames(ctx)

		Expect(op.Delete(ctx, web)).To(envtest.BeQuiet())
		Expect(podNames(ctx)).To(BeEmpty())

		Expect(op.Create(ctx, webDeployment(namespace))).To(envtest.BeQuiet())
		Expect(podNames(ctx)).To(And(HaveLen(3), Equal(names)))
	})

	It("keep to the operator's namespaces", func(ctx SpecContext) {
		elsewhere := webDeployment(must(env.NewNamespace(ctx)))
		Expect(plain(ctx, envtest.Workloads).Create(ctx, elsewhere)).To(envtest.BeQuiet())
		Expect(current(ctx, elsewhere).Status).To(BeZero())
	})

	It("have full rights under the operator's role, and react while it reconciles", func(ctx SpecContext) {
		opts := ctrl.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}}
		op := must(envtest.NewOperator(must(env.ConfigFor(ctx, clusterRole("list, watch"))), opts))
		DeferCleanup(op.Stop)
		set := webStatefulSet()
		start(ctx, op, func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			err := env.Client.Delete(ctx, set, client.PropagationPolicy(metav1.DeletePropagationOrphan))
			return ctrl.Result{}, errors.Join(err, wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true,
				func(ctx context.Context) (bool, error) {
					return apierrors.IsNotFound(env.Client.Get(ctx, key("web"), &appsv1.StatefulSet{})), nil
				}))
		}, envtest.Workloads, envtest.GarbageCollector)
		Expect(op.Create(ctx, set)).To(envtest.BeQuiet())

		Expect(op.Create(within(ctx, patience), configMap("a"))).To(
			HaveField("Reconciles", ConsistOf(HaveField("Err", Succeed()))))
		Expect(podNames(ctx)).To(ConsistOf("web-0", "web-1", "web-2"))
	})

	It("leave a status that the test has set, until the spec changes", func(ctx SpecContext) {
		op, set := plain(ctx, envtest.Workloads), webStatefulSet()
		must(op.Create(ctx, set))
		must(op.EditStatus(ctx, set, func() { set.Status.ReadyReplicas, set.Status.AvailableReplicas = 1, 1 }))
		must(op.Edit(ctx, set, func() { set.Labels = map[string]string{"team": "a"} }))
		Expect(current(ctx, set).Status.ReadyReplicas).To(BeEquivalentTo(1))

		Expect(op.Stop()).To(Succeed())
		op = plain(ctx, envtest.Workloads)
		Expect(current(ctx, set).Status.ReadyReplicas).To(BeEquivalentTo(1))

		must(op.Edit(ctx, set, func() { set.Spec.Replicas = ptr.To[int32](2) }))
		Expect(current(ctx, set).Status.ReadyReplicas).To(BeEquivalentTo(2))
	})

	It("give a StatefulSet's new Pod a new claim, if the old one was deleted", func(ctx SpecContext) {
		op := plain(ctx, envtest.Workloads)
		must(op.Create(ctx, webStatefulSet()))
		for range 4 {
			claim := current(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: configMap("data-web-0").ObjectMeta})
			old := claim.UID
			must(op.Delete(ctx, claim))
			must(op.Delete(ctx, &corev1.Pod{ObjectMeta: configMap("web-0").ObjectMeta}))
			Expect(current(ctx, claim).UID).NotTo(Equal(old))
		}
	})

	It("keep a Job active until its Pod ends", func(ctx SpecContext) {
		op, job := plain(ctx, envtest.Workloads), oneJob()
		must(op.Create(ctx, job))
		must(op.Advance(ctx, time.Hour))
		Expect(current(ctx, job).Status).To(And(HaveField("Active", int32(1)), HaveField("Conditions", BeEmpty())))

		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: podNames(ctx)[0]}}
		must(op.EditStatus(ctx, pod, func() { pod.Status.Phase = corev1.PodFailed }))
		Expect(current(ctx, job).Status.Conditions).To(ContainElement(HaveField("Type", batchv1.JobFailed)))
	})

	It("collect under an owner whose CRD came after the start", func(ctx SpecContext) {
		op := plain(ctx, envtest.GarbageCollector)
		crd := testapi.CRDs()[0].DeepCopy()
		crd.Spec.Group = "late.quietwatch.dev"
		crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
		must(upstream.InstallCRDs(env.Config, upstream.CRDInstallOptions{CRDs: append(testapi.CRDs()[:0], crd)}))
		owner := unstructuredOf(
			schema.GroupVersionKind{Group: crd.Spec.Group, Version: crd.Spec.Versions[0].Name, Kind: crd.Spec.Names.Kind})
		owner.SetNamespace(namespace)
		owner.SetName("owner")
		must(op.Create(ctx, owner))
		child := secret("child")
		Expect(ctrl.SetControllerReference(owner, child, env.Client.Scheme())).To(Succeed())
		must(op.Create(ctx, child))
		Expect(current(ctx, child).DeletionTimestamp).To(BeNil())

		must(op.Delete(ctx, owner))
		Expect(env.Client.Get(ctx, key("child"), child)).To(Satisfy(apierrors.IsNotFound))
	})

	It("can be your own, and Advance runs their requeues", func(ctx SpecContext) {
		runs := make(chan struct{}, 10)
		op := plain(ctx, func(mgr ctrl.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).For(&corev1.Secret{}).Complete(reconcile.Func(
				func(context.Context, ctrl.Request) (ctrl.Result, error) {
					runs <- struct{}{}
					return ctrl.Result{RequeueAfter: time.Hour}, nil
				}))
		})
		Expect(op.Create(ctx, secret("a"))).To(envtest.BeQuiet())
		Expect(runs).To(HaveLen(1))
		Expect(op.Advance(ctx, time.Hour)).To(envtest.BeQuiet())
		Expect(runs).To(HaveLen(2))
	})

	It("are refused if they are nil, fail or come late", func(ctx SpecContext) {
		op := newOperator(ctrl.Options{})
		Expect(op.AddStandIns(nil)).To(MatchError(ContainSubstring("stand-in 1 is nil")))
		Expect(op.AddStandIns(envtest.Workloads, func(ctrl.Manager) error { return errors.New("broken") })).To(
			MatchError(ContainSubstring("stand-in 2: broken")))
		Expect(plain(ctx).AddStandIns(envtest.Workloads)).To(MatchError(ContainSubstring("before Start")))
	})
})

// BenchmarkRollout changes the image of a Deployment with three replicas, and waits until all has settled.
func BenchmarkRollout(b *testing.B) {
	g, ctx := NewWithT(b), b.Context()
	ctrl.SetLogger(logr.Discard())
	env, err := envtest.Start(ctx, envtest.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(env.Stop()).To(Succeed()) }()
	op, err := envtest.NewOperator(env.Config, ctrl.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(op.Stop()).To(Succeed()) }()
	g.Expect(errors.Join(op.AddStandIns(envtest.Workloads, envtest.GarbageCollector), op.Start(ctx))).To(Succeed())
	web := webDeployment("default")
	g.Expect(op.Create(ctx, web)).Error().To(Succeed())

	for b.Loop() {
		g.Expect(op.Edit(ctx, web, func() { web.Spec.Template.Spec.Containers[0].Image += "1" })).Error().To(Succeed())
	}
}
