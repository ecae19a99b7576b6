package binaries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// fetch returns a new folder under scratch, with the binaries in its bin.
func fetch(ctx context.Context, scratch, version, indexURL string) (string, error) {
	dir := filepath.Join(scratch, "conda")
	condaErr := fromCondaForge(ctx, dir, version)
	if condaErr == nil || ctx.Err() != nil {
		return dir, condaErr
	}
	// conda-forge lacks some versions and platforms.
	dir = filepath.Join(scratch, "download")
	if err := download(ctx, dir, version, indexURL); err != nil {
		return "", errors.Join(fmt.Errorf("conda-forge: %w", condaErr), fmt.Errorf("download: %w", err))
	}
	return dir, nil
}

func fromCondaForge(ctx context.Context, dir, version string) error {
	cmd := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+version, "etcd", "kubernetes-client")
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w %s", errors.Join(ctx.Err(), err), bytes.TrimSpace(output))
	}
	return check(filepath.Join(dir, "bin"))
}

// download starts and stops a control plane: controller-runtime downloads only then. That also shows that the
// binaries are whole.
func download(ctx context.Context, dir, version, indexURL string) error {
	env := &envtest.Environment{
		UseExistingCluster:           new(false),
		DownloadBinaryAssets:         true,
		DownloadBinaryAssetsVersion:  version,
		DownloadBinaryAssetsIndexURL: indexURL,
		BinaryAssetsDirectory:        dir,
		ControlPlaneStartTimeout:     time.Minute,
	}
	done := make(chan error, 1)
	go func() { // upstream's download takes no context
		config, err := env.Start()
		if config != nil || env.Config != nil {
			err = errors.Join(err, env.Stop())
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		if err != nil {
			return err
		}
	}
	return os.Rename(filepath.Dir(env.ControlPlane.KubectlPath), filepath.Join(dir, "bin"))
}
