package envtest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quietwatch/quietwatch/envtest"
	"github.com/quietwatch/quietwatch/envtest/internal/process/binaries"
)

var _ = Describe("An environment", func() {
	var assets string

	// The binaries are scripts that note their process ID and become the real ones.
	BeforeEach(func(ctx SpecContext) {
		bin := must(binaries.Find(ctx, must(binaries.Version("")), ""))
		assets = GinkgoT().TempDir()
		for _, name := range []string{"kube-apiserver", "etcd", "kubectl"} {
			script := fmt.Sprintf("#!/bin/sh\necho $$ > \"$0.pid\"\nexec '%s' \"$@\"\n", filepath.Join(bin, name))
			Expect(os.WriteFile(filepath.Join(assets, name), []byte(script), 0o700)).To(Succeed())
		}
		GinkgoT().Setenv("KUBEBUILDER_ASSETS", assets)
	})

	running := func() (names []string) {
		for _, name := range []string{"kube-apiserver", "etcd"} {
			pid := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(assets, name+".pid")))))))
			if must(os.FindProcess(pid)).Signal(syscall.Signal(0)) == nil {
				names = append(names, name)
			}
		}
		return names
	}

	It("leaves no process after Stop, even with a watch open", func(ctx SpecContext) {
		own := must(envtest.Start(ctx, envtest.Options{Scheme: runtime.NewScheme()}))
		DeferCleanup(own.Stop)
		Expect(own.NewNamespace(ctx)).To(HavePrefix("test-"))
		watcher := must(client.NewWithWatch(own.Config, client.Options{}))
		defer must(watcher.Watch(ctx, &corev1.NamespaceList{})).Stop()
		Expect(running()).To(ConsistOf("kube-apiserver", "etcd"))

		Expect(own.Stop()).To(Succeed())
		Expect(running()).To(BeEmpty())
	})

	It("leaves no process after a failed Start", func(ctx SpecContext) {
		Expect(envtest.Start(ctx, envtest.Options{CRDPaths: []string{"no/such/folder"}})).Error().
			To(MatchError(ContainSubstring("no/such/folder")))
		Expect(running()).To(BeEmpty())
	})

	It("says where to get a missing kube-controller-manager, before it starts anything", func(ctx SpecContext) {
		GinkgoT().Setenv("TEST_ASSET_KUBE_CONTROLLER_MANAGER", "")
		Expect(envtest.Start(ctx, envtest.Options{GarbageCollection: true})).Error().To(MatchError(And(
			ContainSubstring(filepath.Join(assets, "kube-controller-manager")),
			ContainSubstring("conda-forge kubernetes-server"),
			ContainSubstring("TEST_ASSET_KUBE_CONTROLLER_MANAGER"))))
		Expect(filepath.Glob(filepath.Join(assets, "*.pid"))).To(BeEmpty())
	})

	It("reports a kube-controller-manager that fails, and leaves no process", func(ctx SpecContext) {
		broken := filepath.Join(GinkgoT().TempDir(), "it's $broken")
		Expect(os.WriteFile(broken, []byte("#!/bin/sh\necho unknown flag >&2\nexit 3\n"), 0o700)).To(Succeed())
		GinkgoT().Setenv("TEST_ASSET_KUBE_CONTROLLER_MANAGER", broken)
		Expect(envtest.Start(ctx, envtest.Options{GarbageCollection: true})).Error().
			To(MatchError(HaveSuffix("%s ended early: exit status 3\nunknown flag", broken)))
		Expect(running()).To(BeEmpty())
	})

	It("fails before it starts anything, on bad options", func(ctx SpecContext) {
		Expect(envtest.Start(ctx, envtest.Options{KubernetesVersion: "latest"})).Error().
			To(MatchError(ContainSubstring(`KubernetesVersion: "latest" is not`)))
		Expect(envtest.Start(ctx, envtest.Options{Configure: func(plane *upstream.Environment) {
			plane.ControlPlane.Etcd.Path = "no/such/etcd"
		}})).Error().To(MatchError(ContainSubstring("no/such/etcd")))

		ended, cancel := context.WithCancel(ctx)
		cancel()
		Expect(envtest.Start(ended, envtest.Options{})).Error().To(MatchError(context.Canceled))
		Expect(filepath.Glob(filepath.Join(assets, "*.pid"))).To(BeEmpty())
	})
})
