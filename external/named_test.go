package external_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/external"
	. "github.com/quietwatch/quietwatch/internal/testing/testrig"
	"github.com/quietwatch/quietwatch/pacing"
)

var _ = Describe("two reconcilers on one kind", func() {
	var dns *cloud
	BeforeEach(func() { dns = &cloud{resources: map[string]*resource{}, calls: make([]time.Time, 6)} })
	startBoth := func(ctx context.Context, op *envtest.Operator) *envtest.Operator {
		GinkgoHelper()
		for name, c := range map[string]*cloud{"": sky, "public-dns": dns} {
			Expect(builder.ControllerManagedBy(op.Manager).Named("c" + name).For(&widget{}).
				WithPacing(pacing.Policy{MinPollInterval: time.Hour}).
				Complete(Must(external.NewReconciler(op.Manager, &widget{}, c, external.WithName(name))))).To(Succeed())
		}
		Start(ctx, op)
		return op
	}

	It("keep their own records, finalizers, conditions and policies", func(ctx SpecContext) {
		op := startBoth(ctx, NewOperator())
		expectReady := func() {
			GinkgoHelper()
			expectOwns(ctx, "r-1")
			Eventually(condition(ctx, "PublicDnsReady")).Should(HaveField("Reason", "Available"))
			Eventually(func() []string { return Live(ctx, w).Finalizers }).
				Should(ConsistOf(finalizer, "quietwatch.dev/public-dns.external-resource"))
			Step(ctx, op)
		}
		Do(ctx, Create(w))
		expectReady()
		Do(ctx, replace())
		expectReady()
		Expect(slices.Sorted(maps.Keys(w.Annotations))).To(ContainElements(
			"quietwatch.dev/public-dns.create-attempt", "quietwatch.dev/public-dns.created-name"))
		Expect(w.Annotations).To(HaveKeyWithValue("quietwatch.dev/public-dns.external-name", "r-7"))
		Expect(condition(ctx, "quietwatch.dev/PublicDnsRecorded")().Message).To(ContainSubstring("r-7"))

		Do(ctx, Annotate(w, "quietwatch.dev/public-dns.deletion-policy", "orphan"), Delete(w))
		expectGone(ctx)
		Expect(sky.ids()).To(BeEmpty())
		Expect(dns.ids()).To(Equal([]string{"r-7"}))
	})

	DescribeTable("do not end each other's pause", func(ctx SpecContext, operator func() *envtest.Operator) {
		sky.onCreate = func(_ context.Context, n int, _ func() string) (string, error) {
			return "", external.Rejected(pacing.Waiting("over quota (request %d)", n))
		}
		dns.onCreate = sky.onCreate
		op := startBoth(ctx, operator())
		Do(ctx, Create(w))
		Eventually(condition(ctx, "Synced")).Should(HaveField("Reason", "Waiting"))
		Eventually(condition(ctx, "PublicDnsSynced")).Should(HaveField("Reason", "Waiting"))
		Step(ctx, op)
		Expect(sky.creates()).To(BeNumerically("<=", 6), "the other's finalizer and first conditions may wake it")
	},
		Entry("with Instrument", func() *envtest.Operator { return NewOperator() }),
		Entry("without it", func() *envtest.Operator { return NewPlainOperator() }),
	)

	It("tell a person their own annotations", func(ctx SpecContext) {
		sky.onCreate = func(context.Context, int, func() string) (string, error) { return "", errCloud }
		Do(ctx, Create(w))
		guard := Must(external.NewGuard[*widget](NewPlainOperator().Manager, w, sky, external.WithName("db")))
		Expect(guard.Create(ctx, w)).Error().To(And(MatchError(external.ErrOutcomeUnknown),
			MatchError(ContainSubstring("remove the annotation quietwatch.dev/db.create-attempt"))))
	})

	It("need different names, unless they share the unnamed record on purpose", func() {
		mgr := NewPlainOperator().Manager
		add := func(opts ...external.Option) error {
			_, err := external.NewGuard[*widget](mgr, w, sky, opts...)
			return err
		}
		Expect(add()).To(Succeed())
		Expect(add()).To(MatchError(ContainSubstring("WithName")))
		Expect(external.NewReconciler(mgr, w, sky)).Error().To(MatchError(ContainSubstring("WithName")))
		Expect(add(external.WithName(""))).To(Succeed())
		Expect(add(external.WithName("my-db"))).To(Succeed())
		Expect(add(external.WithName("MyDB"))).To(MatchError(ContainSubstring("name of its own")))
		Expect(external.NewGuard(mgr, ConfigMap(""), bare{sky})).Error().To(Succeed(), "another kind")
		Expect(external.NewGuard[*widget](NewPlainOperator().Manager, w, sky)).Error().To(Succeed(), "another manager")
		for _, name := range []string{"a/b", "1st", "dns-", " ", strings.Repeat("a", 41)} {
			Expect(add(external.WithName(name))).To(MatchError(ContainSubstring("must begin with a letter")), name)
		}
	})
})
