// Quietwatch-vet reports controller-runtime filters that miss real changes.
//
//	quietwatch-vet [-json] [build flags] [packages]
//	go vet -vettool="$(command -v quietwatch-vet)" [packages]
//
// It exits with status 1 if it has a finding, or cannot load a package.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/quietwatch/quietwatch/vet"
)

const usage = `quietwatch-vet reports controller-runtime filters that miss real changes.

Usage: quietwatch-vet [-json] [build flags, such as -tags] [packages, such as ./...]

The comment //nolint:quietwatch on a watch's line silences a report.`

func main() {
	args := os.Args[1:]
	has := func(names ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(names, arg) })
	}
	switch {
	case len(args) == 0 || has("-h", "-help", "--help"):
		fmt.Println(usage)
	case has("-V=full", "-flags") || strings.HasSuffix(args[len(args)-1], ".cfg"): // The caller is go vet.
		unitchecker.Main(vet.Analyzer)
	default:
		if err := throughGoVet(args); err != nil {
			if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) && !errors.Is(err, errFound) {
				fmt.Fprintln(os.Stderr, "quietwatch-vet:", err)
			}
			os.Exit(1)
		}
	}
}

var errFound = errors.New("there is a finding")

// throughGoVet lets the go command load the packages, so that its build cache spares the unchanged ones.
func throughGoVet(args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("go", append([]string{"vet", "-vettool=" + self}, args...)...)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(os.Stdout, &stdout), io.MultiWriter(os.Stderr, &stderr)
	// With -json, go vet succeeds whatever it finds. Before Go 1.26 it writes the JSON to stderr.
	if err = cmd.Run(); err == nil && strings.Contains(stdout.String()+stderr.String(), `"posn":`) {
		return errFound
	}
	return err
}
