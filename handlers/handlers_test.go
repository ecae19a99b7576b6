package handlers_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

func TestHandlers(t *testing.T) { RunSuite(t, "handlers") }

// watching sets up an upstream-built controller: the handlers need nothing else of this library.
func watching(op *envtest.Operator, name string, kind client.Object, h handler.EventHandler) {
	GinkgoHelper()
	Expect(ctrl.NewControllerManagedBy(op.Manager).Named(name).Watches(kind, h).Complete(Idle)).To(Succeed())
}

func secretNames(w *testapi.Widget) []string { return w.Spec.SecretNames }

var _ = Describe("handlers", func() {
	var op *envtest.Operator
	var secret *corev1.Secret
	var uses, other *testapi.Widget
	BeforeEach(func(ctx SpecContext) {
		op, secret, other = NewPlainOperator(), Secret("s"), Widget("other", testapi.Spec{SecretNames: []string{"", "t"}})
		uses = Widget("uses", testapi.Spec{SecretName: "s", SecretNames: []string{"r", "s"}})
		uses.Annotations = map[string]string{"a.example/secret": "s"}
		Do(ctx, Create(uses), Create(other))
	})

	It("finds referrers by every shape of reference, declared any number of times", func(ctx SpecContext) {
		kind := testapi.GroupVersion.WithKind("Widget")
		loose := &unstructured.Unstructured{}
		loose.SetGroupVersionKind(kind)
		shapes := map[string]struct {
			referrer client.Object
			ref      handlers.Reference
		}{
			"name":         {uses, handlers.ByPath("spec.secretName")},
			"again":        {uses, handlers.ByPath("spec.secretName")},
			"list":         {uses, handlers.ByPath("spec.secretNames")},
			"unstructured": {loose, handlers.ByPath("spec.secretNames[*]")},
			"metadata":     {object.Metadata(kind), handlers.ByPath("metadata.annotations[a.example/secret]")},
			"function":     {uses, handlers.ByName(secretNames)},
			"either":       {uses, handlers.ByPath("spec.ref").Or(handlers.ByPath("spec.secretName"))},
			"key": {uses, handlers.ByKey(func(w *testapi.Widget) []client.ObjectKey {
				return []client.ObjectKey{{Name: w.Spec.SecretName}, {Namespace: "far", Name: "s"}}
			})},
		}
		for name, shape := range shapes {
			watching(op, name, secret, Must(handlers.EnqueueForReferencing(op.Manager, shape.referrer, shape.ref)))
		}
		Start(ctx, op)
		runs := Step(ctx, op, Create(secret))
		for name := range shapes {
			Expect(runs).To(WakeOnly(name, uses), name)
		}
		Expect(Step(ctx, op, Create(Secret("unused")))).To(envtest.BeQuiet())
	})

	It("wakes a referrer that it cannot read for every target", func(ctx SpecContext) {
		loose := &unstructured.Unstructured{}
		loose.SetGroupVersionKind(testapi.GroupVersion.WithKind("Widget"))
		Do(ctx, Resize(other))
		watching(op, "widget", secret, Must(handlers.EnqueueForReferencing(op.Manager, loose, handlers.ByPath("spec.size"))))
		Start(ctx, op)
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", other))
		Expect(Log.Lines("Cannot read a reference")).To(HaveLen(1))
	})

	It("still finds referrers after a function answered differently for one object", func(ctx SpecContext) {
		var broken atomic.Bool
		watching(op, "widget", secret, Must(handlers.EnqueueForReferencing(op.Manager, uses,
			handlers.ByName(func(w *testapi.Widget) []string {
				if w.Name == "other" && !broken.Load() {
					return []string{"s"}
				}
				return w.Spec.SecretNames
			}))))
		Start(ctx, op)
		broken.Store(true)
		Step(ctx, op, Delete(other))
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", uses))
	})

	It("returns copies from an Index", func(ctx SpecContext) {
		index := Must(handlers.NewIndex(op.Manager, &testapi.Widget{}, handlers.ByName(secretNames)))
		Start(ctx, op)
		Must(index.Referrers(ctx, secret))[0].Spec.SecretNames[0] = "changed"
		Expect(index.Referrers(ctx, secret)).To(ConsistOf(HaveField("Spec.SecretNames", []string{"r", "s"})))
		Expect(index.Referrers(ctx, Secret("unused"))).To(BeEmpty())
	})

	It("enqueues all of a kind, or one key", func(ctx SpecContext) {
		watching(op, "all", secret, Must(handlers.EnqueueAll(op.Manager, &testapi.Widget{})))
		watching(op, "key", secret, handlers.EnqueueKey(KeyOf(other)))
		Start(ctx, op)
		Expect(Step(ctx, op, Create(secret))).To(And(WakeOnly("all", uses, other), WakeOnly("key", other)))
	})

	DescribeTable("retries a map function that goes wrong three times", func(ctx SpecContext, fail func() error) {
		var calls atomic.Int32
		watching(op, "widget", secret, handlers.EnqueueMapped(
			func(ctx context.Context, _ client.Object) ([]reconcile.Request, error) {
				if calls.Add(1) <= 3 {
					return nil, fail()
				}
				return []reconcile.Request{{NamespacedName: KeyOf(uses)}}, ctx.Err()
			}))
		Start(ctx, op)
		Expect(Step(ctx, op, Create(secret))).To(WakeOnly("widget", uses))
		Expect(calls.Load()).To(BeEquivalentTo(4))
	},
		Entry("with an error", func() error { return errors.New("not yet") }),
		Entry("with a panic", func() error { panic("not yet") }),
	)
})
