package external_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/external"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("an attempt that the API server does not store", func() {
	expectNothingCreated := func(ctx context.Context, op *envtest.Operator) {
		GinkgoHelper()
		guard := Must(external.NewGuard[*widget](op.Manager, &widget{}, sky))
		for range 3 {
			Expect(guard.Create(ctx, Live(ctx, w))).Error().To(MatchError(ContainSubstring("did not store it")))
		}
		Expect(sky.creates()).To(BeZero())
	}

	It("creates nothing with a dry-run client", func(ctx SpecContext) {
		Do(ctx, Create(w))
		expectNothingCreated(ctx, NewOperator(func(opts *manager.Options) { opts.Client.DryRun = ptr.To(true) }))
	})

	It("creates nothing if a webhook removes the annotation", func(ctx SpecContext) {
		Do(ctx, Create(w), MutateUpdates("widgets", `[{"op":"add","path":"/metadata/annotations","value":{}}]`))
		Eventually(func() (map[string]string, error) {
			err := Annotate(w, "probe", "1")(ctx)
			return Live(ctx, w).Annotations, err
		}).Should(BeEmpty())
		expectNothingCreated(ctx, NewOperator())
	})

	It("creates nothing if a webhook removes the finalizer", func(ctx SpecContext) {
		Do(ctx, Create(w), MutateUpdates("widgets", `[{"op":"add","path":"/metadata/finalizers","value":[]}]`))
		Eventually(func() ([]string, error) {
			err := Edit(w, func() { w.Finalizers = []string{"example.com/probe"} })(ctx)
			return Live(ctx, w).Finalizers, err
		}).Should(BeEmpty())
		op := start(ctx, neither)
		Expect(Step(ctx, op, Resize(w)).Reconciles[0].Err).To(MatchError(ContainSubstring("did not store it")))
		Expect(sky.creates()).To(BeZero())
	})
})
