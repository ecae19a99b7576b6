// Package fieldpath parses paths such as spec.volumes[*].secret.secretName and follows them through Go
// types and values by their JSON names.
package fieldpath

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// MaxLength is the longest path, in bytes, that Parse accepts.
const MaxLength = 1024

// Step is one field, one key, or every element.
type Step struct {
	Name string
	Key  bool // written in brackets
	Each bool // [*]
}

// Path is a place in an object. It covers all below it.
type Path []Step

// Parse reads a path. It allows spaces around names and a leading dot.
func Parse(text string) (Path, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("path %.40q...: the path is longer than %d bytes (use a shorter one)", text, MaxLength)
	}
	path, err := parse("." + strings.TrimPrefix(strings.TrimSpace(text), "."))
	if err != nil {
		return nil, fmt.Errorf("path %q: %w", text, err)
	}
	return path, nil
}

// MustParse is for paths written in this library.
func MustParse(texts ...string) []Path {
	paths, err := ParseAll(texts)
	if err != nil {
		panic(err)
	}
	return paths
}

// ParseAll returns the paths that are valid, and the errors of the others.
func ParseAll(texts []string) ([]Path, error) {
	var paths []Path
	var errs []error
	for _, text := range texts {
		if path, err := Parse(text); err != nil {
			errs = append(errs, err)
		} else {
			paths = append(paths, path)
		}
	}
	return paths, errors.Join(errs...)
}

func parse(rest string) (path Path, err error) {
	for rest != "" {
		var step Step
		switch rest[0] {
		case '.':
			step, rest, err = parseName(rest[1:])
		case '[':
			step, rest, err = parseKey(strings.TrimSpace(rest[1:]))
		default:
			err = fmt.Errorf("expected . or [ before %q", rest)
		}
		if err != nil {
			return nil, err
		}
		path, rest = append(path, step), strings.TrimSpace(rest)
	}
	return path, nil
}

func parseName(text string) (Step, string, error) {
	end := strings.IndexAny(text, ".[")
	if end < 0 {
		end = len(text)
	}
	name := strings.TrimSpace(text[:end])
	if name == "" {
		return Step{}, "", errors.New("a field name is missing")
	}
	if !plain(name) {
		return Step{}, "", fmt.Errorf("%q is not a field name (write a map key as [key], every element as [*])", name)
	}
	return Step{Name: name}, text[end:], nil
}

func parseKey(text string) (Step, string, error) {
	if strings.HasPrefix(text, `"`) {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return Step{}, "", errors.New("a quoted key does not end (add the closing quote)")
		}
		rest, closed := strings.CutPrefix(strings.TrimSpace(text[len(quoted):]), "]")
		if !closed {
			return Step{}, "", errors.New("a [ is not closed (add the ])")
		}
		name, err := strconv.Unquote(quoted)
		return Step{Name: name, Key: true}, rest, err
	}
	name, rest, closed := strings.Cut(text, "]")
	name = strings.TrimSpace(name)
	if len(name) > 2 && name[0] == '\'' && name[len(name)-1] == '\'' {
		return Step{Name: name[1 : len(name)-1], Key: true}, rest, nil
	}
	switch {
	case !closed:
		return Step{}, "", errors.New("a [ is not closed (add the ])")
	case name == "*":
		return Step{Each: true}, rest, nil
	case name == "":
		return Step{}, "", errors.New("[] is empty (write [*] for every element)")
	case strings.ContainsAny(name, "*[?"):
		return Step{}, "", fmt.Errorf("[%s]: a key is exact, not a pattern (put it in quotes if this is the exact key)", name)
	}
	return Step{Name: name, Key: true}, rest, nil
}

// nameMarks are the characters of a field name other than letters and digits.
const nameMarks = "_-$@"

func plain(name string) bool { return consistsOf(name, nameMarks) }

func consistsOf(name, marks string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(marks, r)
	})
}

// String writes the path so that Parse reads it back, on one line whatever its keys hold.
func (p Path) String() string {
	text := make([]byte, 0, 128)
	for i, step := range p {
		switch {
		case step.Each:
			text = append(text, "[*]"...)
		case !step.Key && plain(step.Name):
			if i > 0 {
				text = append(text, '.')
			}
			text = append(text, step.Name...)
		case consistsOf(step.Name, nameMarks+"./"):
			text = append(append(append(text, '['), step.Name...), ']')
		default:
			text = append(strconv.AppendQuote(append(text, '['), step.Name), ']')
		}
	}
	return string(text)
}

// Is reports whether the path is exactly these fields.
func (p Path) Is(names ...string) bool {
	return slices.EqualFunc(p, names, func(step Step, name string) bool { return !step.Each && step.Name == name })
}

// InMetadata reports whether a metadata-only object holds the path.
func (p Path) InMetadata() bool { return p[0].Name == "metadata" }

// Whole drops a trailing [*]: every element of a list is the list.
func (p Path) Whole() Path {
	for p[len(p)-1].Each {
		p = p[:len(p)-1]
	}
	return p
}
