package envtest_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

var _ = Describe("An audit", func() {
	// database publishes the Secret only while its StatefulSet is up to date, and does not watch that Secret.
	database := func(ctx context.Context, standIns ...envtest.StandIn) (*envtest.Operator, []client.Object) {
		GinkgoHelper()
		op, token := newWidgetOperator(), login(ctx, "login")
		w := newWidget(ctx, testapi.Spec{Size: 2, Flags: map[string]string{"log": "on"}})
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(w).Owns(&appsv1.StatefulSet{}).
			Complete(onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				set, token := webStatefulSet(), secret("login")
				if _, err := ctrl.CreateOrUpdate(ctx, c, set, func() error {
					set.Spec.Replicas = ptr.To(min(int32(w.Spec.Size), 3))
					set.Spec.Template.Annotations = map[string]string{"flags": fmt.Sprint(w.Spec.Flags)}
					return ctrl.SetControllerReference(w, set, c.Scheme())
				}); err != nil || set.Status.ObservedGeneration != set.Generation {
					return err
				}
				_ = c.Get(ctx, key("login"), token)
				_, err := publish(op, "view", ofWidget(func(*testapi.Widget) string { return fmt.Sprint(token.Data) }))(
					ctx, ctrl.Request{NamespacedName: key(w.Name)})
				return err
			}))).To(Succeed())
		Expect(errors.Join(op.AddStandIns(standIns...), op.Start(within(ctx, patience)))).To(Succeed())
		return op, []client.Object{w, token}
	}

	It("keeps a later finding after an edit has raised a generation", func(ctx SpecContext) {
		op, objects := database(ctx)
		set := webStatefulSet()
		must(op.EditStatus(ctx, set, func() { set.Status.ObservedGeneration = set.Generation }))
		report := audit(ctx, op, objects...)
		Expect(causes(report)).To(ConsistOf("Missed login"), report.String())
		Expect(report.Incomplete).To(BeFalse())
		Expect(current(ctx, set).Generation).To(And(BeNumerically(">", 1), Equal(set.Status.ObservedGeneration)))
	})

	It("completes with stand-ins, and leaves none of their revisions or claims behind", func(ctx SpecContext) {
		op, objects := database(ctx, envtest.Workloads, envtest.GarbageCollector)
		report := must(op.AuditWith(ctx, envtest.AuditOptions{Deletions: true}, objects...))
		Expect(causes(report)).To(ConsistOf("Missed login"), report.String())
		Expect(report.Incomplete).To(BeFalse())

		revisions, claims := &appsv1.ControllerRevisionList{}, &corev1.PersistentVolumeClaimList{}
		here := client.InNamespace(namespace)
		Expect(errors.Join(env.Client.List(ctx, revisions, here), env.Client.List(ctx, claims, here))).To(Succeed())
		Expect([]int{len(revisions.Items), len(claims.Items), len(podNames(ctx))}).To(Equal([]int{1, 2, 2}))
	})

	It("replaces a workload whose counter may only rise", func(ctx SpecContext) {
		op, _ := database(ctx, envtest.Workloads, envtest.GarbageCollector)
		set := current(ctx, webStatefulSet())
		report := must(op.AuditWith(ctx, envtest.AuditOptions{Skip: []envtest.Match{{Path: "spec"}}}, set))
		Expect(report).To(envtest.MissNothing())
		Expect(current(ctx, webStatefulSet()).Status).To(Equal(set.Status))
	})

	It("restores a Job that the test has ended, and a Pod that may only gain tolerations", func(ctx SpecContext) {
		op, w := newWidgetOperator(), newWidget(ctx, testapi.Spec{})
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(w).Owns(&batchv1.Job{}).
			Complete(onWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
				job := oneJob()
				return errors.Join(ctrl.SetControllerReference(w, job, c.Scheme()), client.IgnoreAlreadyExists(c.Create(ctx, job)))
			}))).To(Succeed())
		Expect(errors.Join(op.AddStandIns(envtest.Workloads, envtest.GarbageCollector), op.Start(ctx))).To(Succeed())
		pod := &corev1.Pod{ObjectMeta: configMap(podNames(ctx)[0]).ObjectMeta}
		must(op.EditStatus(ctx, pod, func() { pod.Status.Phase = corev1.PodSucceeded }))
		bare := &corev1.Pod{ObjectMeta: configMap("bare").ObjectMeta, Spec: podTemplate().Spec}
		must(op.Create(ctx, bare))

		opts := envtest.AuditOptions{Deletions: true, Skip: []envtest.Match{{Path: "status"}, {Path: "spec.template"}}}
		Expect(op.AuditWith(ctx, opts, w, oneJob(), bare)).To(envtest.MissNothing())
		Expect(current(ctx, oneJob()).Status.Succeeded).To(BeEquivalentTo(1))
	})

	It("stops at a slow reconcile, names it, and says what it has left out", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if now.parent.Data["replicas"] != "3" {
				time.Sleep(3 * time.Second) // It waits for something that never comes.
			}
			return ctrl.Result{}, nil
		})
		report := s.audit(ctx, envtest.AuditOptions{EditTimeout: 2500 * time.Millisecond}, s.parent, s.secret)
		Expect(causes(report)).To(ConsistOf("Slow parent"))
		Expect(report.Problems[0]).To(And(HaveField("Controller", "app"), HaveField("Key", key("parent"))))
		Expect(report.Unaudited).To(HaveExactElements(HaveField("Object", key("parent")), HaveField("Object", key("login"))))
		Expect(report.String()).To(And(ContainSubstring("AddStandIns"), ContainSubstring("not audited")))
		Expect(current(ctx, s.parent).Data).To(HaveKeyWithValue("replicas", "3"))
		Expect(s.op.AuditWith(ctx, envtest.AuditOptions{EditTimeout: 30}, s.parent)).Error().
			To(MatchError(ContainSubstring("give it a unit")))
	})

	DescribeTable("of a deleted child", func(ctx SpecContext, remade bool, want []string) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			if !remade {
				return ctrl.Result{}, nil
			}
			return now.set(ctx)
		}, ownsChild)
		Expect(causes(s.audit(ctx, envtest.AuditOptions{Deletions: true}, s.child))).To(Equal(want))
	},
		Entry("finds that it is not made again", false, []string{"NotRecreated child"}),
		Entry("passes if it is", true, nil),
	)

	It("finds a list in the order of a map", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			now.secret.Finalizers = nil
			for name := range map[string]bool{"a.dev/a": true, "a.dev/b": true, "a.dev/c": true, "a.dev/d": true} {
				now.secret.Finalizers = append(now.secret.Finalizers, name)
			}
			return ctrl.Result{}, now.client.Update(ctx, now.secret)
		})
		report := audit(ctx, s.op, s.parent)
		Expect(causes(report)).To(ConsistOf("Reordered"), report.String())
	})
})
