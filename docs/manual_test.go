// Package docs_test holds the manual against the code.
package docs_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "github.com/quietwatch/quietwatch/builder"
	_ "github.com/quietwatch/quietwatch/envtest"
	_ "github.com/quietwatch/quietwatch/explain"
	_ "github.com/quietwatch/quietwatch/external"
)

var (
	goBlock     = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(#[^)]*)?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
	// A snippet may leave what it makes to the reader.
	forgiven = regexp.MustCompile(`^#|declared and not used|is not used$`)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pages() map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"../*.md", "*.md", "../examples/*/*.md", "../bench/*.md", "../test/*.md"} {
		for _, name := range must(filepath.Glob(pattern)) {
			texts[name] = string(must(os.ReadFile(name)))
		}
	}
	return texts
}

// compile type-checks each Go block as the body of a function, among the names of testdata/snippets.
func compile(t *testing.T, texts map[string]string) (blocks int, faults []string) {
	source := string(must(os.ReadFile("testdata/snippets/names.go")))
	for name, text := range texts {
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			blocks++
			source += fmt.Sprintf("\nfunc _() (_ ctrl.Result, _ error) {\n{\n//line %s:%d\n%s}\nreturn\n}\n",
				name, strings.Count(text[:at[2]], "\n")+1, text[at[2]:at[3]])
		}
	}
	dir := t.TempDir()
	file, overlay := filepath.Join(dir, "snippets.go"), filepath.Join(dir, "overlay.json")
	replace := map[string]map[string]string{"Replace": {must(filepath.Abs("testdata/snippets/names.go")): file}}
	must(0, os.WriteFile(file, []byte(source), 0o600))
	must(0, os.WriteFile(overlay, must(json.Marshal(replace)), 0o600))
	output, _ := exec.Command("go", "build", "-gcflags=-e", "-overlay", overlay, "./testdata/snippets").CombinedOutput()
	for line := range strings.Lines(string(output)) {
		if line = strings.TrimSpace(line); !forgiven.MatchString(line) {
			faults = append(faults, line)
		}
	}
	return blocks, faults
}

func TestTheCodeInTheManualCompiles(t *testing.T) {
	if blocks, faults := compile(t, pages()); blocks == 0 || len(faults) > 0 {
		t.Errorf("in %d blocks:\n%s", blocks, strings.Join(faults, "\n"))
	}
}

func TestWrongCodeWouldBeNoticed(t *testing.T) {
	_, faults := compile(t, map[string]string{"page.md": "```go\nunused := builder.Quieter()\n```"})
	if len(faults) != 1 || !strings.Contains(faults[0], "page.md:2") {
		t.Errorf("got %q, want one fault in line 2", faults)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for name, text := range pages() {
		for _, match := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			target := filepath.Join(filepath.Dir(name), cmp.Or(match[1], filepath.Base(name)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if match[2] != "" && !slices.Contains(anchors(target), match[2]) {
				t.Errorf("%s: %s has no heading %s", name, target, match[2])
			}
		}
	}
}

// Doc comments name the manual's pages by their path or their address.
func TestCommentsNamePagesThatExist(t *testing.T) {
	page, found := regexp.MustCompile(`docs/([\w-]+\.md)(#[\w-]+)?`), 0
	must(0, filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if filepath.Ext(name) != ".go" {
			return err
		}
		for _, match := range page.FindAllStringSubmatch(string(must(os.ReadFile(name))), -1) {
			if _, err := os.Stat(match[1]); err != nil || match[2] != "" && !slices.Contains(anchors(match[1]), match[2]) {
				t.Errorf("%s: there is no %s", name, match[0])
			}
			found++
		}
		return nil
	}))
	if found == 0 {
		t.Error("no comment names a page")
	}
}

func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
		all = append(all, "#"+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}
