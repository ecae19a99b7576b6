package explain_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/explain"
	"github.com/quietwatch/quietwatch/handlers"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
	"github.com/quietwatch/quietwatch/predicates"
)

var (
	savePage    = flag.String("save-page", "", "write the page of the manual's screenshot to this file")
	controllers = flag.Int("controllers", 1, "how many controllers that page has")
)

// expectCompiles type-checks each piece of code as an option of a watch.
func expectCompiles(code ...string) {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	file, overlay := filepath.Join(dir, "rules.go"), filepath.Join(dir, "overlay.json")
	source := "package pasted\nimport (\n\"github.com/quietwatch/quietwatch/builder\"\n" +
		"\"github.com/quietwatch/quietwatch/predicates\"\n)\nvar _ = []builder.Option{" + strings.Join(code, ", ") + "}\n"
	replace := map[string]map[string]string{"Replace": {Must(filepath.Abs("pasted/rules.go")): file}}
	Expect(os.WriteFile(file, []byte(source), 0o600)).To(Succeed())
	Expect(os.WriteFile(overlay, Must(json.Marshal(replace)), 0o600)).To(Succeed())
	output, err := exec.Command("go", "build", "-overlay", overlay, "./pasted").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s\n%s", source, output)
}

var _ = Describe("a proposed rule", func() {
	var op *envtest.Operator
	var w *testapi.Widget
	var page http.Handler
	BeforeEach(func() {
		op, w = NewOperator(), Widget("web", testapi.Spec{})
		page = Must(explain.Handler(op.Manager))
	})
	run := func(ctx context.Context, b *builder.Builder, r reconcile.Func) {
		GinkgoHelper()
		Expect(b.Complete(r)).To(Succeed())
		Start(ctx, op)
		Step(ctx, op, Create(w))
	}
	repeat := func(ctx context.Context, times int, act func(n int) Act) {
		GinkgoHelper()
		for n := range times {
			Step(ctx, op, act(n))
		}
	}
	beat := func(int) Act { return Beat(w) }
	proposals := func() []journal.Proposal { return report(page, Namespace).Proposals }

	It("needs twenty reconciles in vain, builds on the present rule, and compiles", func(ctx SpecContext) {
		const odd = `a "key" [*] \`
		other := &testapi.Gadget{ObjectMeta: Meta("g")}
		Do(ctx, Create(other))
		run(ctx, widgets(op).Watches(other, handlers.EnqueueKey(KeyOf(w)),
			builder.When(predicates.PathChanged("spec"), predicates.LabelChanged("AnyOf(").Ignoring("status"))), Idle)
		repeat(ctx, 19, beat)
		Expect(proposals()).To(BeEmpty())
		repeat(ctx, 1, beat)
		repeat(ctx, 21, func(n int) Act {
			return Edit(other, func() { other.Spec.Flags = map[string]string{odd: fmt.Sprint(n)} })
		})

		Expect(proposals()).To(HaveExactElements(
			journal.Proposal{
				Watch: "For Widget", Paths: []string{"status.heartbeat"}, Saves: 20,
				Code: "builder.When(predicates.AnythingChanged().Ignoring(\n\t\"status.heartbeat\",\n))",
			},
			HaveField("Code", HavePrefix(`builder.When(predicates.AnyOf(predicates.PathChanged("spec"), `+
				`predicates.LabelChanged("AnyOf(").Ignoring("status")).Ignoring(`)),
		))
		Expect(predicates.AnythingChanged().Ignoring(proposals()[1].Paths...).Validate(other)).To(Succeed())
		expectCompiles(proposals()[0].Code, proposals()[1].Code)
		Expect(get(page, "/")).To(And(ContainSubstring("would have saved 20 of 43"), ContainSubstring("outside the cluster")))
	})

	DescribeTable("is withdrawn once the path has led to", func(ctx SpecContext, effect reconcile.Func) {
		run(ctx, widgets(op), func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			if Live(ctx, Widget("web", testapi.Spec{})).Status.Heartbeat != 21 {
				return reconcile.Result{}, nil
			}
			return effect(ctx, request)
		})
		repeat(ctx, 20, beat)
		Expect(proposals()).To(HaveLen(1))
		repeat(ctx, 3, beat)
		Expect(proposals()).To(BeEmpty())
	},
		Entry("a write", func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, op.Manager.GetClient().Create(ctx, ConfigMap("once"))
		}),
		Entry("work outside the cluster", func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			pacing.NoteWork(ctx)
			return reconcile.Result{}, nil
		}),
		Entry("a requeue", func(context.Context, reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		}),
		Entry("an error", func(context.Context, reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, reconcile.TerminalError(errors.New("no"))
		}),
	)

	It("leaves out the spec, and a path by which the reconciler steps through its phases", func(ctx SpecContext) {
		run(ctx, widgets(op), onWidget(op, func(w *testapi.Widget) {
			if next, known := map[string]string{"": "One", "One": "Two"}[w.Status.Phase]; known {
				w.Status.Phase = next
			}
		}))
		repeat(ctx, 20, func(int) Act { return Resize(w) })
		repeat(ctx, 20, func(n int) Act { return EditStatus(w, func() { w.Status.Phase = fmt.Sprint(n) }) })
		Expect(proposals()).To(BeEmpty())
		Expect(report(page, Namespace).Evidence).To(ContainElement(And(
			HaveField("Path", "status.phase"), HaveField("Reconciles", uint64(22)), HaveField("Worked", uint64(1)))))
	})

	It("is not given for a rule that cannot be printed", func(ctx SpecContext) {
		heartbeat := func(w *testapi.Widget) int64 { return w.Status.Heartbeat }
		run(ctx, widgets(op, builder.When(predicates.FieldChanged(heartbeat))), Idle)
		repeat(ctx, 20, beat)
		Expect(proposals()).To(BeEmpty())
	})

	It("stands between the diagnoses and the evidence", func(ctx SpecContext) {
		for n := 1; n < *controllers; n++ {
			Expect(widgets(op).Named(fmt.Sprintf("feature-%02d", n)).Complete(Idle)).To(Succeed())
		}
		run(ctx, widgets(op).Named("web").Owns(deployment()).
			WatchesReferenced(&corev1.Secret{}, handlers.ByPath("spec.secretName")),
			withWidget(op, withDeployment(func(_ *testapi.Widget, d *appsv1.Deployment) { d.Spec.Replicas = ptr.To[int32](1) })))
		repeat(ctx, 40, beat)
		repeat(ctx, 3, func(n int) Act { return scale(n + 2) })
		html := get(page, "/")
		Expect(html).To(MatchRegexp(`(?s)Diagnoses.*autoscaler.*Proposed rules.*Ignoring.*Evidence.*spec\.replicas`))
		Expect(html).NotTo(Or(ContainSubstring("<script"), ContainSubstring("ZgotmplZ")))
		if *savePage != "" {
			Expect(os.WriteFile(*savePage, []byte(html), 0o600)).To(Succeed())
		}
	})
})
