package explain_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = Describe("an ordinary operator", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	var page http.Handler
	prepare := func(configure ...func(*manager.Options)) {
		op, w = NewOperator(configure...), Widget("w", testapi.Spec{})
		page = Must(explain.Handler(op.Manager))
	}
	run := func(ctx context.Context, b *builder.Builder, r reconcile.Func) {
		GinkgoHelper()
		Expect(b.Complete(r)).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Create(w))
	}
	diagnoses := func() []explain.Diagnosis { return Must(explain.Diagnoses(op.Manager)) }
	expectNoProposal := func() {
		GinkgoHelper()
		Expect(report(page, Namespace).Proposals).To(BeEmpty())
	}

	It("has no fight with a cache transform", func(ctx SpecContext) {
		prepare(func(o *manager.Options) {
			o.Cache.DefaultTransform = func(in any) (any, error) {
				delete(in.(client.Object).GetAnnotations(), corev1.LastAppliedConfigAnnotation)
				return in, nil
			}
		})
		cm := ConfigMap("c")
		cm.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}
		Do(ctx, Create(cm))
		run(ctx, widgets(op).Owns(cm), withWidget(op, func(ctx context.Context, c client.Client, w *testapi.Widget) error {
			return c.Patch(ctx, ConfigMap("c"), merge(fmt.Sprintf(`{"data":{"size":"%d"}}`, w.Spec.Size)))
		}))
		for range 3 {
			Step(ctx, op, Resize(w))
		}
		Expect(diagnoses()).To(BeEmpty())
	})

	It("may follow the order that a user gives in a For object with no generation", func(ctx SpecContext) {
		prepare()
		cm := ConfigMap("c")
		cm.Data = map[string]string{"order": "a,b"}
		Do(ctx, Create(cm))
		run(ctx, builder.ControllerManagedBy(op.Manager).Named(Namespace).For(cm),
			func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				return reconcile.Result{}, withDeployment(func(_ *testapi.Widget, d *appsv1.Deployment) {
					d.Spec.Template.Spec.Containers[0].Args = strings.Split(Live(ctx, ConfigMap("c")).Data["order"], ",")
				})(ctx, op.Manager.GetClient(), &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Name: "o", UID: "o"}})
			})
		for _, order := range []string{"b,a", "a,b", "b,a"} {
			Step(ctx, op, Edit(cm, func() { cm.Data["order"] = order }))
		}
		Expect(diagnoses()).To(BeEmpty())
	})

	It("is told of an unwatched source whose copy it deletes in another namespace", func(ctx SpecContext) {
		prepare()
		run(ctx, widgets(op), withWidget(op, func(ctx context.Context, c client.Client, _ *testapi.Widget) error {
			if c.Get(ctx, KeyOf(Secret("s")), Secret("s")) == nil {
				return nil
			}
			copied := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "s"}}
			return client.IgnoreNotFound(c.Delete(ctx, copied))
		}))
		Step(ctx, op, Create(Secret("s")))
		Eventually(diagnoses, 3*time.Second).Should(ConsistOf(HaveField("Reason", explain.ReasonUnwatched)))
	})

	It("is told of refused creates, though it sends many in a changing order", func(ctx SpecContext) {
		prepare()
		var names []string
		for n := range 16 {
			names = append(names, fmt.Sprint("c", n))
		}
		run(ctx, widgets(op), withWidget(op, func(ctx context.Context, c client.Client, _ *testapi.Widget) (err error) {
			slices.Reverse(names)
			for _, name := range names {
				err = errors.Join(err, client.IgnoreAlreadyExists(c.Create(ctx, ConfigMap(name))))
			}
			return err
		}))
		for range 12 {
			Step(ctx, op, Resize(w))
		}
		Expect(diagnoses()).To(ConsistOf(HaveField("Reason", explain.ReasonRefused)))
	})

	It("gets no rule against a Secret whose rotation restarts its Pods", func(ctx SpecContext) {
		prepare()
		secret, seen := Secret("s"), ""
		Do(ctx, Create(secret))
		run(ctx, widgets(op).Watches(secret, handlers.EnqueueKey(KeyOf(w))),
			withWidget(op, withDeployment(func(_ *testapi.Widget, d *appsv1.Deployment) {
				if version := Live(ctx, Secret("s")).ResourceVersion; version != seen {
					seen = version
					d.Spec.Template.Annotations = map[string]string{"restartedAt": time.Now().Format(time.RFC3339Nano)}
				}
			})))
		for range 25 {
			Step(ctx, op, Rotate(secret))
		}
		Expect(Live(ctx, deployment()).Generation).To(BeEquivalentTo(26))
		expectNoProposal()
	})

	It("gets no rule against a path that it reports in a condition's message", func(ctx SpecContext) {
		prepare()
		child := &testapi.Gadget{ObjectMeta: Meta("g")}
		Do(ctx, Create(child))
		run(ctx, widgets(op, noStatus).Watches(child, handlers.EnqueueKey(KeyOf(w))), onWidget(op, func(w *testapi.Widget) {
			message := Live(ctx, &testapi.Gadget{ObjectMeta: Meta("g")}).Status.Value + " replicas are ready"
			meta.SetStatusCondition(&w.Status.Conditions,
				metav1.Condition{Type: "Ready", Status: "False", Reason: "Scaling", Message: message})
		}))
		for n := range 25 {
			Step(ctx, op, Edit(child, func() { child.Status.Value = fmt.Sprint(n) }))
		}
		Expect(Live(ctx, w).Status.Conditions[0].Message).To(HavePrefix("24 "))
		expectNoProposal()
	})

	It("gets no rule against a path that has brought its poll forward", func(ctx SpecContext) {
		prepare()
		run(ctx, widgets(op), func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			switch {
			case explain.Causes(ctx)[0].Event == explain.Requeue:
				return reconcile.Result{}, op.Manager.GetClient().Create(ctx, ConfigMap("failover"))
			case Live(ctx, Widget("w", testapi.Spec{})).Status.Phase == "Down":
				return reconcile.Result{RequeueAfter: 10 * time.Second}, nil // a grace period
			}
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		})
		for n := range 21 {
			Step(ctx, op, EditStatus(w, func() { w.Status.Phase = fmt.Sprint("Up", n) }))
		}
		Step(ctx, op, EditStatus(w, func() { w.Status.Phase = "Down" }))
		Expect(op.Advance(ctx, 11*time.Second)).To(envtest.HaveWritten())
		expectNoProposal()
	})

	It("gets no rule against a path that it copies with context.TODO", func(ctx SpecContext) {
		prepare()
		Do(ctx, Create(ConfigMap("c")))
		run(ctx, widgets(op), withWidget(op, func(_ context.Context, c client.Client, w *testapi.Widget) error {
			return c.Patch(context.TODO(), ConfigMap("c"), merge(fmt.Sprintf(`{"data":{"n":"%d"}}`, w.Status.Heartbeat)))
		}))
		for range 25 {
			Step(ctx, op, Beat(w))
		}
		Expect(Live(ctx, ConfigMap("c")).Data).To(HaveKeyWithValue("n", "25"))
		expectNoProposal()
	})

	It("is told by ObserveOnly of a label, and not of a spec field that has never mattered", func(ctx SpecContext) {
		prepare()
		run(ctx, widgets(op, builder.When(predicates.PathChanged("spec.value"))).ObserveOnly(),
			onWidget(op, func(w *testapi.Widget) { w.Status.Value = w.Labels["tier"] }))
		for range 20 {
			Step(ctx, op, Resize(w))
		}
		Step(ctx, op, Edit(w, func() { w.Spec.Size, w.Labels = 100, map[string]string{"tier": "db"} }))
		Expect(report(page, Namespace).Missed[0].Path).To(HavePrefix("metadata.labels"))
	})
})
