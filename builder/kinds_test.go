package builder_test

import (
	"context"
	"encoding/json"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/yaml"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/predicates"
)

var _ = It("hears a content edit of every kind, where upstream's generation filter is deaf", func(ctx SpecContext) {
	var kinds []struct {
		Object *unstructured.Unstructured
		Edit   json.RawMessage
	}
	Expect(yaml.Unmarshal(Must(os.ReadFile("testdata/kinds.yaml")), &kinds)).To(Succeed())
	Expect(kinds).To(HaveLen(28))

	op := NewOperator()
	generation := builder.When(predicates.GenerationChanged())
	for _, kind := range kinds {
		obj, name := kind.Object, kind.Object.GetKind()
		typed := Must(op.Manager.GetScheme().New(obj.GroupVersionKind())).(client.Object)
		named := func(rule string) *builder.Builder { return builder.ControllerManagedBy(op.Manager).Named(name + rule) }
		Expect(named("/default").For(typed).Complete(Idle)).To(Succeed())
		Expect(named("/generation").For(typed, generation).Complete(Idle)).To(Succeed())
		Expect(named("/unstructured").For(obj.DeepCopy(), generation).Complete(Idle)).To(Succeed())
		Expect(named("/metadata").For(typed, generation, builder.OnlyMetadata).Complete(Idle)).To(Succeed())
		Expect(ctrl.NewControllerManagedBy(op.Manager).Named(name + "/upstream").For(typed).
			WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(Idle)).To(Succeed())

		obj.SetName(Namespace)
		obj.SetGeneration(3) // As in a copy. A kind that keeps no generation stays at it.
		if Must(Env.Client.IsObjectNamespaced(obj)) {
			obj.SetNamespace(Namespace)
		}
		Do(ctx, Create(obj))
	}
	Start(ctx, op)

	var edits []Act
	for _, kind := range kinds {
		edits = append(edits, func(ctx context.Context) error {
			return Env.Client.Patch(ctx, kind.Object, client.RawPatch(types.MergePatchType, kind.Edit))
		})
	}
	runs := Step(ctx, op, edits...)
	deaf := 0
	for _, kind := range kinds {
		for _, rule := range []string{"/default", "/generation", "/unstructured", "/metadata"} {
			Expect(runs).To(envtest.HaveReconciled(kind.Object.GetKind()+rule, KeyOf(kind.Object)))
		}
		if Must(envtest.BeQuiet(kind.Object.GetKind() + "/upstream").Match(runs)) {
			deaf++
		}
	}
	AddReportEntry("kinds on which upstream's filter is deaf", deaf)
	Expect(deaf).To(BeNumerically(">=", 14), "the edits no longer show what the content comparison is for")
})
