package envtest_test

import (
	"context"
	"errors"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest"
)

var _ = Describe("An Activity's changes", func() {
	type write func(context.Context, client.Client, *corev1.Secret) error
	patch := func(body string) write {
		return func(ctx context.Context, c client.Client, s *corev1.Secret) error {
			return c.Patch(ctx, s, client.RawPatch(client.Merge.Type(), []byte(body)))
		}
	}

	DescribeTable("hold what really changed", func(ctx SpecContext, act write, want ...string) {
		var op *envtest.Operator
		target := login(ctx, "login")
		op = startWith(ctx, ctrl.Options{}, func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			_ = act(ctx, op.Manager.GetClient(), target)
			return ctrl.Result{}, nil
		})
		activity := step(ctx, op, create(ctx, configMap("a")))
		Expect(activity).To(envtest.HaveWritten())
		var got []string
		for _, change := range activity.Changes {
			Expect([]any{change.Controller, change.Key}).To(Equal([]any{"maps", key("a")}))
			got = append(got, strings.TrimSpace(change.Kind.Kind+" "+change.Object.Name+" "+change.Path))
		}
		Expect(got).To(ConsistOf(want))
		Expect(envtest.HaveChanged("maps").Match(activity)).To(Equal(len(want) > 0))
	},
		Entry("after an update", func(ctx context.Context, c client.Client, s *corev1.Secret) error {
			s.Data["token"] = []byte("new")
			return c.Update(ctx, s)
		}, "Secret login data[token]"),
		Entry("after a patch", patch(`{"metadata":{"labels":{"a":"b"}}}`), "Secret login metadata.labels[a]"),
		Entry("after a patch of metadata only", func(ctx context.Context, c client.Client, s *corev1.Secret) error {
			partial := &metav1.PartialObjectMetadata{ObjectMeta: s.ObjectMeta}
			partial.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
			return c.Patch(ctx, partial, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"labels":{"a":"b"}}}`)))
		}, "Secret login metadata.labels[a]"),
		Entry("after a create", func(ctx context.Context, c client.Client, _ *corev1.Secret) error {
			return c.Create(ctx, secret("new"))
		}, "Secret new"),
		Entry("after a delete", func(ctx context.Context, c client.Client, s *corev1.Secret) error {
			return c.Delete(ctx, s)
		}, "Secret login"),
		Entry("after a DeleteAllOf", func(ctx context.Context, c client.Client, s *corev1.Secret) error {
			return c.DeleteAllOf(ctx, s, client.InNamespace(namespace))
		}, "Secret login"),
		Entry("not an update that changes nothing", func(ctx context.Context, c client.Client, s *corev1.Secret) error {
			return c.Update(ctx, s)
		}),
		Entry("not an empty patch", patch(`{}`)),
		Entry("not a refused write", patch(`{"type":"other"}`)),
		Entry("not a dry run", func(ctx context.Context, c client.Client, s *corev1.Secret) error {
			return c.Delete(ctx, s, client.DryRunAll)
		}),
		Entry("not an Event", func(ctx context.Context, c client.Client, s *corev1.Secret) error {
			event := &corev1.Event{ObjectMeta: s.ObjectMeta, InvolvedObject: corev1.ObjectReference{Namespace: namespace}}
			event.ResourceVersion = ""
			return c.Create(ctx, event)
		}),
	)

	It("leave out the test's own writes, and are listed in a failure", func(ctx SpecContext) {
		var op *envtest.Operator
		op = startWith(ctx, ctrl.Options{}, func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{}, op.Manager.GetClient().Create(ctx, secret(req.Name))
		})
		Expect(step(ctx, op, func() error { return op.Manager.GetClient().Create(ctx, secret("mine")) })).
			NotTo(envtest.HaveChanged())
		Expect(envtest.HaveChanged().NegatedFailureMessage(step(ctx, op, create(ctx, configMap("a"))))).
			To(HaveSuffix("What changed:\n    \"maps\" created or deleted Secret " + namespace + "/a"))
	})
})

var _ = It("HaveFailed matches an error and a panic, and no success", func(ctx SpecContext) {
	op := startWith(ctx, ctrl.Options{}, func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
		switch req.Name {
		case "panic":
			panic("on purpose")
		case "error":
			return ctrl.Result{}, reconcile.TerminalError(errors.New("on purpose"))
		}
		return ctrl.Result{}, nil
	})
	Expect(step(ctx, op, create(ctx, configMap("fine")))).NotTo(envtest.HaveFailed())
	Expect(step(ctx, op, create(ctx, configMap("error")))).To(envtest.HaveFailed("maps"))
	Expect(step(ctx, op, create(ctx, configMap("panic")))).To(envtest.HaveFailed())
})
