package envtest_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quietwatch/quietwatch/envtest"
)

var _ = Describe("Ordinary use", func() {
	var c client.Client // the operator's
	// start runs an operator for the ConfigMap "app", which any object of the watched kinds wakes.
	start := func(
		ctx context.Context, sync func(context.Context, *corev1.ConfigMap) error, watched ...client.Object,
	) *envtest.Operator {
		GinkgoHelper()
		op := newOperator(ctrl.Options{})
		b := forConfigMaps(op)
		c = op.Manager.GetClient()
		for _, kind := range watched {
			b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
				return []ctrl.Request{{NamespacedName: key("app")}}
			}))
		}
		Expect(b.Complete(ordinaryReconciler{c, sync})).To(Succeed())
		Expect(op.AddStandIns(envtest.Workloads, envtest.GarbageCollector)).To(Succeed())
		Expect(op.Start(within(ctx, patience))).To(Succeed())
		return op
	}
	app := func() *corev1.ConfigMap {
		app := configMap("app")
		app.Data = map[string]string{"version": "v1"}
		return app
	}
	pod := func(name string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	}
	job := func() *batchv1.Job {
		job := &batchv1.Job{Spec: batchv1.JobSpec{Template: podTemplate()}}
		job.Namespace, job.Name, job.Spec.Template.Spec.RestartPolicy = namespace, "once", corev1.RestartPolicyNever
		return job
	}
	claim := func(name string) *corev1.PersistentVolumeClaim {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
		return claim
	}
	end := func(ctx context.Context, op *envtest.Operator, phase corev1.PodPhase) *corev1.Pod {
		GinkgoHelper()
		for _, name := range podNames(ctx) {
			if p := current(ctx, pod(name)); p.Status.Phase == corev1.PodRunning {
				must(op.EditStatus(ctx, p, func() { p.Status.Phase = phase }))
				return p
			}
		}
		Fail("no Pod is running")
		return nil
	}
	ensure := func(ctx context.Context, app, child client.Object) error {
		_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
			return ctrl.SetControllerReference(app, child, env.Client.Scheme())
		})
		return err
	}
	deletions := envtest.AuditOptions{Deletions: true}

	It("gives the replacement of a deleted Pod a new name, the same in every run", func(ctx SpecContext) {
		op, outcomes := start(ctx, nil), map[string]int{}
		for range 12 {
			web := webDeployment(namespace)
			web.Spec.Replicas = ptr.To[int32](1)
			must(op.Create(ctx, web))
			old := podNames(ctx)[0]
			must(op.Delete(ctx, pod(old)))
			outcomes[fmt.Sprint("reused: ", podNames(ctx)[0] == old)]++
			must(op.Delete(ctx, web))
		}
		Expect(outcomes).To(Equal(map[string]int{"reused: false": 12}))
	})

	It("replaces the disk of a StatefulSet's member", func(ctx SpecContext) {
		op, set := start(ctx, nil), webStatefulSet()
		set.Spec.Replicas = ptr.To[int32](6)
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*claim("data")}
		must(op.Create(ctx, set))
		var stuck []string
		for _, name := range podNames(ctx) {
			step(ctx, op, remove(ctx, claim("data-"+name)), remove(ctx, pod(name)))
			if current(ctx, claim("data-"+name)).DeletionTimestamp != nil {
				stuck = append(stuck, fmt.Sprint(name, " ", current(ctx, pod(name)).Status.Phase))
			}
		}
		Expect(stuck).To(BeEmpty(), "new Pods on terminating claims")
	})

	It("counts the Pods of a Job that were cleaned up", func(ctx SpecContext) {
		op, job := start(ctx, nil), job()
		job.Spec.Completions = ptr.To[int32](2)
		must(op.Create(ctx, job))
		must(op.Delete(ctx, end(ctx, op, corev1.PodSucceeded)))
		end(ctx, op, corev1.PodSucceeded)
		Expect(current(ctx, job).Status.Succeeded).To(BeEquivalentTo(2))
	})

	It("schedules a pending Pod once a Node gets its label", func(ctx SpecContext) {
		op, node, p := start(ctx, nil), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, pod("a")
		must(op.Create(ctx, node))
		DeferCleanup(func(ctx SpecContext) error { return env.Client.Delete(ctx, node) })
		p.Spec = podTemplate().Spec
		p.Spec.NodeSelector = map[string]string{"pool": "db"}
		must(op.Create(ctx, p))
		must(op.Edit(ctx, node, func() { node.Labels = p.Spec.NodeSelector }))
		Expect(current(ctx, p).Status.Phase).To(Equal(corev1.PodRunning))
	})

	It("audits an operator whose Job has completed", func(ctx SpecContext) {
		op, app := start(ctx, func(ctx context.Context, app *corev1.ConfigMap) error {
			return ensure(ctx, app, job())
		}, &batchv1.Job{}), app()
		must(op.Create(ctx, app))
		done := end(ctx, op, corev1.PodSucceeded)
		Expect(op.AuditWith(ctx, deletions, app)).To(envtest.MissNothing())
		Expect(current(ctx, job()).Status.Succeeded).To(BeEquivalentTo(1))
		Expect(current(ctx, done).Status.Phase).To(Equal(corev1.PodSucceeded))
	}, SpecTimeout(25*time.Second))

	It("audits an operator with a bare Pod and its claim", func(ctx SpecContext) {
		op, app := start(ctx, func(ctx context.Context, app *corev1.ConfigMap) error {
			p := pod("a")
			p.Spec = podTemplate().Spec
			p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
			}}}
			if err := ensure(ctx, app, claim("data")); err != nil {
				return err
			}
			return ensure(ctx, app, p)
		}, &corev1.Pod{}, &corev1.PersistentVolumeClaim{}), app()
		must(op.Create(ctx, app))
		Expect(op.AuditWith(ctx, deletions, app, claim("data"), pod("a"))).To(envtest.MissNothing())
	}, SpecTimeout(25*time.Second))

	It("audits an operator that runs a Job for each version", func(ctx SpecContext) {
		op := start(ctx, func(ctx context.Context, app *corev1.ConfigMap) error {
			want, have := job(), job()
			want.Labels = map[string]string{"version": "c" + app.Data["version"]}
			if err := ctrl.SetControllerReference(app, want, c.Scheme()); err != nil {
				return err
			}
			if c.Get(ctx, key("once"), have) != nil {
				return client.IgnoreAlreadyExists(c.Create(ctx, want))
			} else if have.Labels["version"] == want.Labels["version"] {
				return nil
			}
			return client.IgnoreNotFound(c.Delete(ctx, have, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}, &batchv1.Job{})
		must(op.Create(ctx, app()))
		end(ctx, op, corev1.PodSucceeded)
		Expect(op.Audit(ctx, app())).To(envtest.MissNothing())
	}, SpecTimeout(25*time.Second))

	It("audits an operator that publishes the names of its Pods", func(ctx SpecContext) {
		op := start(ctx, func(ctx context.Context, app *corev1.ConfigMap) error {
			web, members := webDeployment(namespace), secret("members")
			if _, err := controllerutil.CreateOrUpdate(ctx, c, web, func() error {
				web.Spec.Template.Spec.Containers[0].Image = "web:" + app.Data["version"]
				return nil
			}); err != nil {
				return err
			}
			_, err := controllerutil.CreateOrUpdate(ctx, c, members, func() error {
				members.Data = map[string][]byte{"pods": fmt.Append(nil, podNames(ctx))}
				return nil
			})
			return err
		}, &appsv1.Deployment{}, &corev1.Pod{})
		must(op.Create(ctx, app()))
		// One Pod has been replaced before the audit.
		web := webDeployment(namespace)
		must(op.Edit(ctx, web, func() { web.Spec.Replicas = ptr.To[int32](1) }))
		first := pod(podNames(ctx)[0])
		must(op.EditStatus(ctx, first, func() { first.Status.Phase = corev1.PodFailed }))
		must(op.Delete(ctx, first))
		Expect(op.Audit(ctx, app())).To(envtest.MissNothing())
	}, SpecTimeout(25*time.Second))

	It("audits and leaves an unready Pod unready", func(ctx SpecContext) {
		op := start(ctx, func(ctx context.Context, app *corev1.ConfigMap) error {
			set := webStatefulSet()
			_, err := controllerutil.CreateOrUpdate(ctx, c, set, func() error {
				set.Spec.Template.Spec.Containers[0].Image = "web:" + app.Data["version"]
				return nil
			})
			return err
		}, &appsv1.StatefulSet{})
		must(op.Create(ctx, app()))
		p := pod("web-0")
		must(op.EditStatus(ctx, p, func() {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		}))
		Expect(op.Audit(ctx, app())).To(envtest.MissNothing())
		Expect(current(ctx, p).Status.Conditions).To(HaveLen(1))
	}, SpecTimeout(25*time.Second))
})

type ordinaryReconciler struct {
	client.Client
	sync func(context.Context, *corev1.ConfigMap) error
}

func (r ordinaryReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	app := &corev1.ConfigMap{}
	if err := r.Get(ctx, request.NamespacedName, app); err != nil || r.sync == nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{}, r.sync(ctx, app)
}
