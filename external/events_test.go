package external_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quietwatch/quietwatch/envtest"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("an event", func() {
	adopt := func(ctx context.Context, id string) *envtest.Operator {
		GinkgoHelper()
		sky.resources[id], w.Annotations = &resource{}, map[string]string{nameKey: id}
		op := start(ctx, neither)
		Step(ctx, op, Create(w))
		return op
	}

	It("is logged, also in a namespace that is being deleted", func(ctx SpecContext) {
		op := adopt(ctx, "theirs")
		Step(ctx, op, Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}), Delete(w))
		expectGone(ctx)
		Expect(Log.Lines(`"reason":"ResourceLeft"`)).To(ContainElement(And(
			ContainSubstring(`"level":"info"`), ContainSubstring("theirs"))))
	})

	It("is cut to the server's limit in bytes, and logged in full", func(ctx SpecContext) {
		id := strings.Repeat("é", 900)
		Step(ctx, adopt(ctx, id), Delete(w))
		expectEvent(ctx, "Normal", "ResourceLeft", And(ContainSubstring("ééé"), HaveSuffix("(the log has the rest)")))
		Expect(Log.Lines(id)).NotTo(BeEmpty())
	})
})
