package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestCommand(t *testing.T) {
	tool := filepath.Join(t.TempDir(), "quietwatch-vet.exe")
	if output, err := exec.Command("go", "build", "-o", tool, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	const finding = "misses every edit"
	for name, test := range map[string]struct {
		command []string
		fails   bool
		prints  string
	}{
		"a finding":                   {[]string{tool, "."}, true, "operator.go:19:3: the watch on ConfigMap " + finding},
		"a finding as JSON":           {[]string{tool, "-json", "."}, true, `"category": "generation"`},
		"a helper of another package": {[]string{tool, "."}, true, "(filters/filters.go:"},
		"through go vet":              {[]string{"go", "vet", "-vettool=" + tool, "."}, true, finding},
		"no finding":                  {[]string{tool, "./filters"}, false, ""},
		"no finding as JSON":          {[]string{tool, "-json", "./filters"}, false, ""},
		"a package that is missing":   {[]string{tool, "./absent"}, true, "absent"},
		"no arguments":                {[]string{tool}, false, "Usage:"},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(test.command[0], test.command[1:]...)
			cmd.Dir = "../../testdata/old"
			output, err := cmd.CombinedOutput()
			if (err != nil) != test.fails || !strings.Contains(string(output), test.prints) {
				t.Errorf("got the error %v and the output:\n%s", err, output)
			}
		})
	}
}
