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

	"k8s.io/utils/ptr"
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

func download(ctx context.Context, dir, version, indexURL string) error {
	env := &envtest.Environment{
		DownloadBinaryAssetsVersion:  version,
		DownloadBinaryAssetsIndexURL: indexURL,
		BinaryAssetsDirectory:        dir,
	}
	if err := Download(ctx, env); err != nil {
		return err
	}
	return os.Rename(filepath.Dir(env.ControlPlane.KubectlPath), filepath.Join(dir, "bin"))
}

// Download does now what DownloadBinaryAssets would do as env starts: it downloads, and sets the three paths.
//
// controller-runtime downloads only in Start, and then runs servers that could outlive this process. So this starts
// a stand-in whose etcd exits at once, on an unknown flag. Upstream logs that failure.
func Download(ctx context.Context, env *envtest.Environment) error {
	standIn := &envtest.Environment{
		UseExistingCluster:           ptr.To(false),
		DownloadBinaryAssets:         true,
		DownloadBinaryAssetsVersion:  env.DownloadBinaryAssetsVersion,
		DownloadBinaryAssetsIndexURL: env.DownloadBinaryAssetsIndexURL,
		BinaryAssetsDirectory:        env.BinaryAssetsDirectory,
	}
	scratch, err := os.MkdirTemp("", "quietwatch-download-") // upstream would leave a folder of its own behind
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // It stays empty.
	standIn.ControlPlane.Etcd = &envtest.Etcd{DataDir: scratch}
	standIn.ControlPlane.Etcd.Configure().Enable("quietwatch-only-downloads-here")
	done := make(chan error, 1)
	go func() { // upstream's download takes no context
		_, err := standIn.Start()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		if standIn.ControlPlane.KubectlPath == "" {
			return err
		}
	}
	if env.ControlPlane.Etcd == nil {
		env.ControlPlane.Etcd = &envtest.Etcd{}
	}
	env.DownloadBinaryAssets = false
	env.ControlPlane.Etcd.Path = standIn.ControlPlane.Etcd.Path
	env.ControlPlane.GetAPIServer().Path = standIn.ControlPlane.GetAPIServer().Path
	env.ControlPlane.KubectlPath = standIn.ControlPlane.KubectlPath
	return nil
}
