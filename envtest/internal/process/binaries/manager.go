package binaries

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const managerVariable = "TEST_ASSET_KUBE_CONTROLLER_MANAGER"

// ControllerManager returns the path of the kube-controller-manager that goes with the given kube-apiserver.
func ControllerManager(apiServer string) (string, error) {
	beside := filepath.Join(filepath.Dir(apiServer), "kube-controller-manager")
	path, err := filepath.Abs(cmp.Or(strings.TrimSpace(os.Getenv(managerVariable)), beside))
	if err == nil {
		path, err = exec.LookPath(path)
	}
	if err != nil {
		return "", fmt.Errorf("GarbageCollection needs kube-controller-manager, which setup-envtest does not supply: "+
			"get it from conda-forge (`micromamba create -n kube -c conda-forge kubernetes-server`) or a Kubernetes "+
			"server release, then put it beside kube-apiserver or set %s to its path: %w", managerVariable, err)
	}
	return path, nil
}
