// Package collector runs kube-controller-manager with only its garbage collector and namespace controllers.
package collector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quietwatch/quietwatch/envtest/internal/process/lifeline"
)

const (
	probePoll = 50 * time.Millisecond
	logTail   = 2000 // bytes
)

// Collector is a running kube-controller-manager.
type Collector struct {
	cmd    *exec.Cmd
	exited context.Context // its cause says how
}

// Start runs program against a started plane, and returns once it collects. It keeps its files in dir, and also
// runs any more controllers that are named. If it fails, the program has ended.
func Start(
	ctx context.Context, program, dir string, line *lifeline.Line, plane *envtest.Environment, more ...string,
) (*Collector, error) {
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(kubeconfig, plane.KubeConfig, 0o600); err != nil {
		return nil, err
	}
	cmd, err := line.Command(program, "--kubeconfig="+kubeconfig,
		"--controllers="+strings.Join(append(more, "garbage-collector-controller", "namespace-controller"), ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000")
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "kube-controller-manager.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close() //nolint:errcheck // Only the child writes, to its own copy.
	cmd.Stdout, cmd.Stderr = log, log
	if plane.AttachControlPlaneOutput {
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited, exit := context.WithCancelCause(context.Background())
	go func() {
		_ = cmd.Wait()
		exit(fmt.Errorf("%s ended early: %s", program, cmd.ProcessState))
	}()
	c := &Collector{cmd: cmd, exited: exited}

	ctx, cancel := context.WithTimeoutCause(ctx, plane.ControlPlaneStartTimeout,
		fmt.Errorf("it collected nothing within ControlPlaneStartTimeout (%s)", plane.ControlPlaneStartTimeout))
	defer cancel()
	defer context.AfterFunc(exited, cancel)()
	if err := awaitCollection(ctx, plane.Config); err != nil {
		for _, cause := range []error{context.Cause(ctx), context.Cause(exited)} {
			if cause != nil {
				err = cause
			}
		}
		err = errors.Join(err, c.Stop())
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%w\n%s", err, bytes.TrimSpace(output[max(0, len(output)-logTail):]))
	}
	return c, nil
}

// Stop kills the process, which has nothing to save, and waits for it. On nil, it does nothing.
func (c *Collector) Stop() error {
	if c == nil || c.exited.Err() != nil {
		return nil
	}
	if err := c.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stopping kube-controller-manager: %w", err)
	}
	<-c.exited.Done()
	return nil
}

// awaitCollection makes an object whose owner does not exist, and waits for it to go. It is an empty webhook
// configuration because that kind is never sent to webhooks, and the user's are not being served yet.
func awaitCollection(ctx context.Context, config *rest.Config) error {
	client, err := admissionclient.NewForConfig(config)
	if err != nil {
		return err
	}
	probes := client.ValidatingWebhookConfigurations()
	probe, err := probes.Create(ctx, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "quietwatch-probe-",
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "Namespace", Name: "quietwatch-absent", UID: "absent"},
		},
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, probePoll, false, func(ctx context.Context) (bool, error) {
		_, err := probes.Get(ctx, probe.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		return false, err
	})
}
