package external_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/external"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

// same is w, for use on the operator's goroutines.
func same() *widget { return Widget("w", testapi.Spec{}) }

var _ = Describe("a name that a person gives", func() {
	It("is adopted if the attempt that was under way is rejected", func(ctx SpecContext) {
		sky.resources["theirs"] = &resource{}
		sky.onCreate = func(ctx context.Context, _ int, _ func() string) (string, error) {
			Do(ctx, Annotate(same(), nameKey, "theirs"))
			return "", external.Rejected(fmt.Errorf("the name is taken"))
		}
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		Eventually(condition(ctx, "Ready")).Should(HaveField("Reason", "Available"))
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(Equal([]string{"theirs"}), "the object created nothing, so it deletes nothing")
	})

	// nameWithinLag names a resource while r-1 is too new to be found, lets r-1 show, and deletes the object.
	nameWithinLag := func(ctx context.Context, name string) {
		GinkgoHelper()
		crash(ctx, true)
		sky.resources["r-1"].hidden = true
		Do(ctx, Annotate(w, nameKey, name))
		op := NewOperator()
		Expect(builder.ControllerManagedBy(op.Manager).For(&widget{}).
			Complete(Must(external.NewReconciler(op.Manager, &widget{}, tagged{sky})))).To(Succeed()) // A lag of 30s.
		Start(ctx, op)
		Eventually(condition(ctx, "Synced")).ShouldNot(BeZero())
		sky.with(func() { sky.resources["r-1"].hidden = false })
		Step(ctx, op, Delete(w))
		expectGone(ctx)
	}

	It("does not erase an attempt whose resource is too new to be found", func(ctx SpecContext) {
		sky.resources["theirs"] = &resource{}
		nameWithinLag(ctx, "theirs")
		Expect(sky.ids()).To(ContainElement("r-1"))
		Expect(len(Log.Lines("r-1"))+len(Log.Lines(sky.resources["r-1"].attempt))).
			To(BeNumerically(">", 0), "reports that name r-1 or its attempt")
	})

	It("counts as created if it is right, though too new to be found", func(ctx SpecContext) {
		nameWithinLag(ctx, "r-1")
		Expect(sky.ids()).To(BeEmpty())
	})

	It("does not hide the created resource if the attempt is removed too", func(ctx SpecContext) {
		sky.resources["theirs"] = &resource{}
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		Step(ctx, op, Edit(w, func() {
			w.Annotations[nameKey] = "theirs"
			delete(w.Annotations, attemptKey)
		}))
		Expect(Live(ctx, w).Annotations).To(HaveKeyWithValue(createdKey, "r-1"))
		Step(ctx, op, Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(ContainElement("r-1"))
		Expect(Log.Lines("r-1")).NotTo(BeEmpty(), "reports that name r-1")
	})
})
