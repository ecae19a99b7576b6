// Package binaries finds or fetches kube-apiserver, etcd and kubectl, and finds kube-controller-manager.
package binaries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	assetsVariable  = "KUBEBUILDER_ASSETS"
	versionVariable = "QUIETWATCH_KUBERNETES_VERSION"
	defaultVersion  = "1.34"
	lockPoll        = 100 * time.Millisecond
)

var versionPattern = regexp.MustCompile(`^[vV]?(\d{1,4}\.\d{1,4}(\.\d{1,4})?)$`)

// Version returns the Kubernetes version to use, as 1.34 or 1.34.3, for the one asked for, which may be empty.
func Version(asked string) (string, error) {
	place, version := "KubernetesVersion", strings.TrimSpace(asked)
	if version == "" {
		place, version = versionVariable, cmp.Or(strings.TrimSpace(os.Getenv(versionVariable)), defaultVersion)
	}
	match := versionPattern.FindStringSubmatch(version)
	if match == nil {
		return "", fmt.Errorf("%s: %.40q is not a Kubernetes version: write it as 1.34 or 1.34.3", place, version)
	}
	return match[1], nil
}

// Find returns a folder that holds the binaries, and fetches them if need be. An empty indexURL means
// controller-runtime's own index.
func Find(ctx context.Context, version, indexURL string) (string, error) {
	if dir := strings.TrimSpace(os.Getenv(assetsVariable)); dir != "" {
		if err := check(dir); err != nil {
			return "", fmt.Errorf("%s: %w: point it at a folder with the binaries, or unset it to have them fetched",
				assetsVariable, err)
		}
		return dir, nil
	}
	dir, err := cached(ctx, version, indexURL)
	if err != nil {
		return "", fmt.Errorf("no binaries for Kubernetes %s: set %s to a folder with kube-apiserver, etcd and "+
			"kubectl (`setup-envtest use -p path` makes one), or put micromamba on the PATH: %w",
			version, assetsVariable, err)
	}
	return dir, nil
}

func cached(ctx context.Context, version, indexURL string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "quietwatch", "envtest", version+"-"+runtime.GOOS+"-"+runtime.GOARCH)
	bin := filepath.Join(home, "bin")
	if check(bin) == nil {
		return bin, nil
	}

	if err := os.MkdirAll(filepath.Dir(home), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(home + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return "", fmt.Errorf("waiting for another fetch to release %s: %w", lock.Path(), err)
	}
	defer lock.Close() //nolint:errcheck // The lock ends with the process at the latest.
	if check(bin) == nil {
		return bin, nil
	}

	// A fetch gets its final name only once it is whole, so one that was killed is never taken for finished.
	partial := home + ".partial"
	if err := errors.Join(os.RemoveAll(home), os.RemoveAll(partial), os.Mkdir(partial, 0o750)); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)               //nolint:errcheck // The next fetch removes what is left.
	scratch, err := os.MkdirTemp(partial, "") // unique, since an abandoned fetch may still be writing
	if err != nil {
		return "", err
	}
	fetched, err := fetch(ctx, scratch, version, indexURL)
	if err != nil {
		return "", err
	}
	return bin, os.Rename(fetched, home)
}

func check(dir string) error {
	for _, name := range []string{"kube-apiserver", "etcd", "kubectl"} {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err == nil {
			_, err = exec.LookPath(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
