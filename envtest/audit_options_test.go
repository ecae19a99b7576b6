package envtest_test

import (
	"context"
	"errors"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("AuditWith", func() {
	type matches = []envtest.Match
	var plain envtest.AuditOptions
	secrets := schema.GroupKind{Kind: "Secret"}

	It("reports one problem for each cause, with its evidence", func(ctx SpecContext) {
		s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
			_, err := copyToken(ctx, now)
			return ctrl.Result{RequeueAfter: time.Hour}, err
		})
		report := s.audit(ctx, plain, s.secret, s.child)
		Expect(causes(report)).To(Equal([]string{"Missed child", "Missed login"}))
		maps, secrets := corev1.SchemeGroupVersion.WithKind("ConfigMap"), corev1.SchemeGroupVersion.WithKind("Secret")
		Expect(report.Problems[1]).To(Equal(envtest.Problem{
			Reason: envtest.ReasonMissed, Controller: "app", Key: key("parent"), RequeueAfter: time.Hour,
			Edits: []envtest.Finding{{Controller: "app", Kind: secrets, Object: key("login"), Path: "data[token]"}},
			Changes: []envtest.Change{
				{Controller: "app", Key: key("parent"), Kind: maps, Object: key("child"), Path: "data[token]"},
			},
		}))
		Expect(strings.ReplaceAll(report.String(), namespace, "shop")).To(And(ContainSubstring(`
2. Missed: controller "app" did not reconcile shop/parent after edits of Secret shop/login (data[token]).
   A forced reconcile then changed ConfigMap shop/child (data[token]). Its poll would have caught up within 1h0m0s.
   No edit of it wakes the request.`),
			ContainSubstring("Watches(&Secret{}, handler."), ContainSubstring("Owns(&ConfigMap{})"),
			HaveSuffix("Secret shop/login: type")))
	})

	It("advises in the terms of the controller's builder", func(ctx SpecContext) {
		source, widget, op := login(ctx, "login"), newWidget(ctx, testapi.Spec{SecretName: "login"}), newWidgetOperator()
		add := func(name string) (*builder.Builder, reconcile.Func) {
			return builder.ControllerManagedBy(op.Manager).Named(name).For(widget),
				publish(op, name, func(ctx context.Context, c client.Reader, _ *testapi.Widget) string {
					now := &corev1.Secret{}
					_ = c.Get(ctx, key("login"), now) // It is there throughout.
					return string(now.Data["token"])
				})
		}
		b, r := add("unwatched")
		Expect(b.Complete(r)).To(Succeed())
		b, r = add("narrow")
		labels := builder.When(predicates.PathChanged("metadata.labels"))
		Expect(b.WatchesReferenced(source, handlers.ByPath("spec.secretName"), labels).Complete(r)).To(Succeed())
		Expect(op.Start(ctx)).To(Succeed())
		Expect(audit(ctx, op, source).String()).To(And(
			ContainSubstring("WatchesReferenced(&Secret{}"), ContainSubstring(`PathChanged("data[token]")`)))
	})

	It("reports waste only where the edit itself woke the controller", func(ctx SpecContext) {
		s := newShop(ctx, copyToken, watchesSecret())
		Expect(ctrl.NewControllerManagedBy(s.op.Manager).Named("bystander").For(s.child).Complete(idle)).To(Succeed())
		Expect(lines(s.audit(ctx, plain, s.secret).Wasted)).To(ConsistOf(
			"app Secret login metadata.labels", "app Secret login metadata.annotations"))
	})

	It("accepts the problems that match, and no others", func(ctx SpecContext) {
		s := newShop(ctx, copyToken)
		for match, accepted := range map[envtest.Match]bool{
			{Kind: schema.GroupKind{Kind: " secret "}, Controller: "App"}:      true,
			{Object: key("login"), Path: "data", Reason: envtest.ReasonMissed}: true,
			{Kind: secrets, Path: "data.other"}:                                false,
			{Kind: secrets, Deletion: true}:                                    false,
			{Reason: envtest.ReasonUnfinished}:                                 false,
		} {
			report := s.audit(ctx, envtest.AuditOptions{Accept: matches{match}}, s.secret)
			Expect(report.Problems).To(ConsistOf(HaveField("Accepted", accepted)), "%+v", match)
			Expect(missed(report)).To(HaveLen(1))
			Expect(strings.Contains(report.String(), "matched nothing: Accept[0]")).NotTo(Equal(accepted))
			Expect(envtest.MissNothing().Match(report)).To(Equal(accepted))
		}
	})

	It("skips a field, and the removal of its parent", func(ctx SpecContext) {
		widget, op := newWidget(ctx, testapi.Spec{Ref: &testapi.Ref{Name: "a", Kind: "b"}}), newWidgetOperator()
		Expect(ctrl.NewControllerManagedBy(op.Manager).For(widget).Complete(
			onWidget(op, func(_ context.Context, _ client.Client, w *testapi.Widget) error {
				if w.Spec.Ref.Name != "a" {
					panic("it was edited")
				}
				return nil
			}))).To(Succeed())
		Expect(op.Start(ctx)).To(Succeed())
		report := must(op.AuditWith(ctx, envtest.AuditOptions{Skip: matches{{Path: " spec.ref.name"}}}, widget))
		Expect(report).To(envtest.MissNothing())
		Expect(lines(report.Wasted)).To(ContainElement(HaveSuffix("spec.ref.kind")))
	})

	It("stops below an immutable field", func(ctx SpecContext) {
		s, labels := newShop(ctx, copyToken), map[string]string{"app": "db"}
		set := &appsv1.StatefulSet{ObjectMeta: ctrl.ObjectMeta{Namespace: namespace, Name: "db"}}
		set.Spec.Selector, set.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
		set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "db", Image: "db:1"}}
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{
			ObjectMeta: ctrl.ObjectMeta{Name: "data", Labels: map[string]string{"a": "1", "b": "2"}},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
				},
			},
		}}
		Expect(env.Client.Create(ctx, set)).To(Succeed())
		Expect(ctrl.NewControllerManagedBy(s.op.Manager).For(set).Complete(idle)).To(Succeed())
		report := s.audit(ctx, plain, set)
		Expect(report.String()).To(And(
			ContainSubstring("spec.volumeClaimTemplates"), Not(ContainSubstring("spec.volumeClaimTemplates["))))
		Expect(lines(report.Wasted)).To(ContainElements(HaveSuffix("spec.replicas"), HaveSuffix("containers[*].image")))
	})

	Describe("with Deletions", func() {
		deletions := envtest.AuditOptions{Deletions: true}
		deaf := predicate.Funcs{DeleteFunc: func(event.DeleteEvent) bool { return false }}

		It("finds a child that is not made again, and a source whose going is not noticed", func(ctx SpecContext) {
			s := newShop(ctx, copyToken, watchesSecret(deaf), func(b *ctrl.Builder) {
				b.Owns(&corev1.ConfigMap{}).WithEventFilter(deaf)
			})
			Expect(s.audit(ctx, plain, s.child, s.secret)).To(envtest.MissNothing())
			report := s.audit(ctx, deletions, s.child, s.secret)
			Expect(lines(missed(report))).To(Equal([]string{"app ConfigMap child ", "app Secret login "}))
			Expect(report.String()).To(And(ContainSubstring("after the deletion of Secret"), ContainSubstring("pass deletes")))

			skipped := envtest.AuditOptions{Deletions: true, Skip: matches{{Deletion: true}}}
			Expect(s.audit(ctx, skipped, s.child, s.secret)).To(envtest.MissNothing())
		})

		It("passes an operator that notices, and keeps children with their owner", func(ctx SpecContext) {
			s := newShop(ctx, func(ctx context.Context, now shop) (ctrl.Result, error) {
				if now.child.UID != "" && !metav1.IsControlledBy(now.child, now.parent) {
					return ctrl.Result{}, errors.New("the child is someone else's")
				}
				return copyToken(ctx, now)
			}, watchesSecret(), ownsChild)
			step(ctx, s.op, func() error {
				s.parent.Finalizers = []string{"example.com/keep"}
				return env.Client.Update(ctx, s.parent)
			})
			Expect(s.audit(ctx, deletions, s.parent, s.child, s.secret).Problems).To(BeEmpty())
		})
	})

	It("refuses a Match that is a mistake", func(ctx SpecContext) {
		s := newShop(ctx, copyToken)
		for match, cause := range map[envtest.Match]string{
			{}:                             "no field is set",
			{Controller: "ap"}:             `no controller is named "ap"`,
			{Reason: "Lost"}:               "is not a Reason",
			{Path: "data["}:                "is not closed",
			{Path: "spec.ports[0].name"}:   "write [*]",
			{Path: "data", Deletion: true}: "a deletion has no Path",
		} {
			Expect(s.op.AuditWith(ctx, envtest.AuditOptions{Accept: matches{match}}, s.secret)).Error().
				To(MatchError(And(ContainSubstring("Accept[0]"), ContainSubstring(cause))))
		}
		Expect(s.op.AuditWith(ctx, envtest.AuditOptions{Skip: matches{{Controller: "app"}}}, s.secret)).Error().
			To(MatchError(ContainSubstring("use Accept")))
	})
})
