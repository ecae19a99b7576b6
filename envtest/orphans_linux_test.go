package envtest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quietwatch/quietwatch/envtest"
)

const doomedVariable = "QUIETWATCH_TEST_DOOMED"

// With doomedVariable set, this binary starts an environment, waits for its input to end, and runs a test that hangs.
// The timeout counts from then, so a slow start cannot use it up.
func init() {
	role := os.Getenv(doomedVariable)
	if role == "" {
		return
	}
	// The main thread never exits, so the start gets another. Left locked, that one exits with its goroutine.
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		started <- startDoomed(role == "restart")
	}()
	if err := <-started; err != nil {
		panic(err)
	}
	runtime.GC() // nothing refers to the environment any more
	fmt.Println("started")
	_, _ = io.Copy(io.Discard, os.Stdin)
	testing.Init()
	hang := testing.InternalTest{Name: "TestHang", F: func(*testing.T) { select {} }}
	testing.Main(func(string, string) (bool, error) { return true, nil }, []testing.InternalTest{hang}, nil, nil)
}

func startDoomed(restart bool) error {
	var server *upstream.APIServer
	_, err := envtest.Start(context.Background(), envtest.Options{
		GarbageCollection: true,
		Configure:         func(plane *upstream.Environment) { server = plane.ControlPlane.APIServer },
	})
	if err != nil || !restart {
		return err
	}
	return errors.Join(server.Stop(), server.Start())
}

var _ = Describe("A test binary", Label("controller-manager"), func() {
	var temp string
	servers := []string{"etcd", "kube-apiserver", "kube-controller-manager"}

	// All that a spec starts inherits the spec's own TMPDIR, watchdogs too. A zombie has no variables.
	descendants := func() map[int]string {
		found := map[int]string{}
		for _, dir := range must(filepath.Glob("/proc/[0-9]*")) {
			variables, _ := os.ReadFile(dir + "/environ")
			if bytes.Contains(variables, []byte("TMPDIR="+temp+"\x00")) {
				command, _ := os.ReadFile(dir + "/cmdline")
				program, _, _ := strings.Cut(string(command), "\x00")
				found[must(strconv.Atoi(filepath.Base(dir)))] = filepath.Base(program)
			}
		}
		return found
	}

	BeforeEach(func() {
		temp = GinkgoT().TempDir()
		DeferCleanup(func() {
			for pid := range descendants() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			Eventually(descendants, patience).Should(BeEmpty())
		})
	})

	start := func(role string) (*gexec.Session, io.Closer) {
		cmd := exec.Command(must(os.Executable()), "-test.timeout=100ms")
		cmd.Env = append(os.Environ(), doomedVariable+"="+role, "TMPDIR="+temp)
		input := must(cmd.StdinPipe())
		session := must(gexec.Start(cmd, GinkgoWriter, GinkgoWriter))
		Eventually(session, 4*patience).Should(gbytes.Say("started"))
		Expect(descendants()).To(ContainElements(servers))
		return session, input
	}

	It("leaves nothing running when it is killed, even after it restarted the API server", func(ctx SpecContext) {
		session, _ := start("restart")
		Eventually(session.Kill(), patience).Should(gexec.Exit(128 + int(syscall.SIGKILL)))
		Eventually(descendants, patience/6, "50ms").Should(BeEmpty())
		Expect(env.NewNamespace(ctx)).NotTo(BeEmpty(), "another environment must live on")
	})

	It("leaves nothing running when it times out", func() {
		session, input := start("plain")
		Expect(input.Close()).To(Succeed())
		Eventually(session, patience).Should(gexec.Exit(2))
		Expect(session.Err).To(gbytes.Say("test timed out after 100ms"))
		Eventually(descendants, patience/6, "50ms").Should(BeEmpty())
	})

	It("leaves no process, watchdog or file after Stop", func(ctx SpecContext) {
		GinkgoT().Setenv("TMPDIR", temp)
		own := must(envtest.Start(ctx, envtest.Options{GarbageCollection: true}))
		DeferCleanup(own.Stop)
		Expect(descendants()).To(ContainElements(servers))
		Expect(own.Stop()).To(Succeed())
		Expect(descendants()).NotTo(ContainElement(BeElementOf(servers)))
		Eventually(descendants, patience/6, "50ms").Should(BeEmpty())
		Expect(os.ReadDir(temp)).To(BeEmpty())
	})
})
