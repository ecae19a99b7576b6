package main

import (
	"context"
	"flag"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quietwatch/quietwatch/envtest"
)

var _ = It("names CONTROLLER_OPTIONS and the entry that it refuses", func() {
	GinkgoT().Setenv("CONTROLLER_OPTIONS", "revision.driftInterval=30")
	_, err := parseOptions(flag.NewFlagSet("provider", flag.ContinueOnError), nil)
	Expect(err).To(MatchError(And(ContainSubstring("CONTROLLER_OPTIONS"), ContainSubstring("revision.driftInterval"))))
})

// startWith runs a second operator with these arguments, until the spec ends.
func startWith(ctx context.Context, args ...string) *envtest.Operator {
	GinkgoHelper()
	overrides, err := parseOptions(flag.NewFlagSet("provider", flag.ContinueOnError), args)
	Expect(err).NotTo(HaveOccurred())
	tuned, err := envtest.NewOperator(env.Config, managerOptions())
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(tuned.Stop)
	Expect(setUp(tuned.Manager, overrides)).To(Succeed())
	Expect(tuned.Start(ctx)).To(Succeed())
	return tuned
}
