package builder_test

import (
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
)

var _ = Describe("an index that is declared before the start", func() {
	// A List by two fields reads the informer's map of indexers without its lock, so adding an index at that moment
	// can end the process. Only the race detector fails this spec.
	It("does not race with the operator's own List by two fields", func(ctx SpecContext) {
		op, w := NewOperator(), Widget("w", testapi.Spec{SecretName: "s"})
		Do(ctx, Create(w))
		for _, field := range []string{"a", "b"} {
			Expect(op.Manager.GetFieldIndexer().IndexField(ctx, w, field, func(client.Object) []string {
				return []string{"x"}
			})).To(Succeed())
		}
		var indexes []*handlers.Index[*testapi.Widget]
		for range 50 {
			indexes = append(indexes, Must(handlers.NewIndex(op.Manager, w, handlers.ByPath("spec.secretName"))))
		}
		Start(ctx, op)

		var lists sync.WaitGroup
		defer lists.Wait()
		for _, index := range indexes {
			lists.Go(func() {
				defer GinkgoRecover()
				found := &testapi.WidgetList{}
				Expect(op.Manager.GetClient().List(ctx, found, client.MatchingFields{"a": "x", "b": "x"})).To(Succeed())
			})
			lists.Go(func() {
				defer GinkgoRecover()
				Expect(index.Referrers(ctx, Secret("s"))).To(HaveLen(1))
			})
		}
	})

	It("logs a referrer that it cannot read, before any target has an event", func(ctx SpecContext) {
		op := NewOperator()
		Do(ctx, Create(Widget("w", testapi.Spec{})))
		malformed := handlers.BySelector(func(*testapi.Widget) []*metav1.LabelSelector {
			return []*metav1.LabelSelector{{MatchLabels: map[string]string{"not a key": "x"}}}
		})
		run(ctx, op, widgets(op).WatchesReferenced(Secret(""), malformed), Idle)
		Expect(Log.Lines("Cannot read a reference")).To(HaveLen(1))
	})
})
