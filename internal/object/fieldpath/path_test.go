package fieldpath_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"spec.volumes[*].secret":       "spec.volumes[*].secret",
		" .spec . ports [ * ] . port ": "spec.ports[*].port",
		"metadata.labels[a.io/b]":      "metadata.labels[a.io/b]",
		`data["tls.crt"]`:              "data[tls.crt]",
		"data['tls.crt']":              "data[tls.crt]",
		`data["*"]`:                    `data["*"]`,
	} {
		if path, err := fieldpath.Parse(text); err != nil || path.String() != want {
			t.Errorf("%q: got %s, %v; want %s", text, path, err, want)
		}
	}
}

func TestAnyKeySurvivesStringAndParse(t *testing.T) {
	for _, key := range []string{"a", "", "*", "a]b", " a ", "a\nb", `"a"`, "'a'", "é/ü", "\xff"} {
		path := fieldpath.Path{{Name: "data"}, {Name: key, Key: true}, {Each: true}, {Name: "x"}}
		if back, err := fieldpath.Parse(path.String()); err != nil || !slices.Equal(back, path) {
			t.Errorf("%q: %s came back as %s, %v", key, path, back, err)
		}
	}
}

func TestFaultsNameTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "a field name is missing",
		"spec.":                        "a field name is missing",
		"spec.*":                       "every element as [*]",
		"metadata.labels.a.io/b":       "write a map key as [key]",
		"data[a":                       "not closed",
		`data["a]`:                     "does not end",
		"data[]":                       "is empty",
		"data[a*]":                     "not a pattern",
		"data[a]b":                     "expected . or [",
		strings.Repeat("a.", 600):      "longer than 1024 bytes",
		"spec.NodeName":                `did you mean "nodeName"?`,
		"spec.volumes[0]":              "write spec.volumes[*]",
		"spec[*]":                      "remove the [*]",
		"metadata.labels.a.b":          "is a single value",
		"status.startTime.year":        "is a single value",
		"spec.volumes[*].secret.items": "<nil>",
	} {
		path, err := fieldpath.Parse(text)
		if err == nil {
			_, err = path.Resolve(&corev1.Pod{})
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}
