package vet_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/quietwatch/quietwatch/vet"
)

// These packages use the real controller-runtime and the real quietwatch.
func TestCurrentVersions(t *testing.T) {
	dir := filepath.Join(analysistest.TestData(), "current")
	// Package analysistest does not download modules.
	if output, err := exec.Command("go", "list", "-C", dir, "-deps", "./...").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	analysistest.Run(t, dir, vet.Analyzer, "./...")
}

// This package uses a few declarations that have the shape of controller-runtime v0.17.
func TestOldestVersion(t *testing.T) {
	analysistest.Run(t, filepath.Join(analysistest.TestData(), "old"), vet.Analyzer, ".")
}
