package fieldpath_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

// FuzzParse holds that a path reads back as it prints, and can be used on an object without a panic.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"spec.volumes[*].secret.secretName", " .metadata.annotations[ example.com/key ] ", `data["a]b\n"]`, "data['a b']",
		"", ".", "[*]", "a[", `a["`, "a[]", "a..b", "a[*][*]", "a[0]b", "status[\xff]", `a[""]`, "spec[*]",
	} {
		f.Add(seed)
	}
	pod, other := testapi.Pod("a"), testapi.Pod("b")
	f.Fuzz(func(t *testing.T, text string) {
		path, err := fieldpath.Parse(text)
		if err != nil {
			return
		}
		printed := path.String()
		again, err := fieldpath.Parse(printed)
		if len(printed) <= fieldpath.MaxLength && (err != nil || !slices.Equal(again, path)) ||
			strings.ContainsAny(printed, "\r\n") {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, printed, again, err)
		}
		_, _ = path.Resolve(pod)
		fieldpath.Graft(pod, other, path)
	})
}
