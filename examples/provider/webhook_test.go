package main

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("defaults a Config's team, and keeps one that is given", func(ctx SpecContext) {
	unowned, owned := newConfig("unowned"), newConfig("owned")
	owned.Labels = map[string]string{teamLabel: "storage"}
	Expect(op.Create(ctx, unowned)).Error().To(Succeed())
	Expect(op.Create(ctx, owned)).Error().To(Succeed())
	Expect(unowned.Labels).To(HaveKeyWithValue(teamLabel, "platform"))
	Expect(owned.Labels).To(HaveKeyWithValue(teamLabel, "storage"))
})
