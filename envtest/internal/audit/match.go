package audit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/audit/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// Match mirrors envtest.Match.
type Match struct {
	Controller string
	Kind       schema.GroupKind
	Object     client.ObjectKey
	Path       string
	Deletion   bool
	Reason     Reason
}

// checkMatches takes the names of the operator's controllers. With nil, a match may name no controller and no reason.
func checkMatches(list string, matches []Match, controllers []string) error {
	var errs []error
	for i, m := range matches {
		if err := m.check(controllers); err != nil {
			errs = append(errs, fmt.Errorf("%s[%d]: %w", list, i, err))
		}
	}
	return errors.Join(errs...)
}

func (m Match) check(controllers []string) error {
	switch {
	case m == Match{}:
		return errors.New("no field is set, so it would match everything")
	case controllers == nil && (m.Controller != "" || m.Reason != ""):
		return errors.New("an edit cannot be skipped for one Controller or Reason: use Accept for that")
	case m.Controller != "" && !slices.ContainsFunc(controllers, func(name string) bool { return is(m.Controller, name) }):
		return fmt.Errorf("no controller is named %q: the operator has %q", m.Controller, controllers)
	case !slices.ContainsFunc(reasons, func(r Reason) bool { return is(m.Reason, r) }):
		return fmt.Errorf("%q is not a Reason: use one of %q", m.Reason, reasons)
	case m.Path != "" && m.Deletion:
		return errors.New("a deletion has no Path: set one of the two")
	case m.Path == "":
		return nil
	}
	path, err := fieldpath.Parse(m.Path)
	for _, step := range path {
		if _, notNumber := strconv.Atoi(step.Name); notNumber == nil && !path.InMetadata() && path[0].Name != "data" {
			return fmt.Errorf("path %q: write [*] in place of the index [%s]", m.Path, step.Name)
		}
	}
	return err
}

// is reports whether a field of a Match is empty or has that value.
func is[T ~string](field, value T) bool {
	return field == "" || strings.EqualFold(strings.TrimSpace(string(field)), string(value))
}

func (m Match) names(kind schema.GroupVersionKind, key client.ObjectKey) bool {
	return is(m.Kind.Group, kind.Group) && is(m.Kind.Kind, kind.Kind) &&
		is(m.Object.Namespace, key.Namespace) && is(m.Object.Name, key.Name)
}

func (m Match) covers(f Finding) bool {
	return m.names(f.Kind, f.Object) && (!m.Deletion || f.Path == "") && (m.Path == "" || Covers(m.Path, f.Path))
}

// skips is also true of an edit that would remove the field together with its parent.
func (m Match) skips(s *subject, edit edits.Edit) bool {
	path := edit.Path.String()
	return m.covers(s.finding("", path)) ||
		m.Path != "" && edit.Removes() && m.names(s.Kind, s.Key) && Covers(path, m.Path)
}

// accepts takes the request for the object, if there was no edit.
func (m Match) accepts(e evidence) bool {
	if !is(m.Controller, e.controller()) || !is(m.Reason, e.Reason) {
		return false
	}
	if e.trial != nil {
		return m.covers(e.edit())
	}
	return m.Path == "" && !m.Deletion && m.names(schema.GroupVersionKind{}, e.request.Key)
}

// CheckAccept checks the entries of an option named Accept.
func CheckAccept(matches []Match, controllers []string) error {
	return checkMatches("Accept", matches, append([]string{}, controllers...))
}

// AcceptsChange matches a difference. One with a reason is about a request, and takes that for the object.
func (m Match) AcceptsChange(c settle.Change, reason Reason) bool {
	if !is(m.Controller, c.Controller) || !is(m.Reason, reason) {
		return false
	}
	if reason != "" {
		return m.Path == "" && !m.Deletion && m.names(schema.GroupVersionKind{}, c.Key)
	}
	return m.covers(Finding{Kind: c.Kind, Object: c.Object, Path: c.Path})
}

// Covers reports whether the other path is this one or lies below it. An [*] may be left out of either.
func Covers(path, other string) bool {
	above, below := fieldsOf(path), fieldsOf(other)
	return len(above) > 0 && len(above) <= len(below) && slices.Equal(above, below[:len(above)])
}

// Below reports whether a path lies strictly below the parent.
func Below(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && parent != "" && rest != "" && (rest[0] == '.' || rest[0] == '[')
}

func fieldsOf(text string) (names []string) {
	path, _ := fieldpath.Parse(text) // The empty path of a deletion has no fields.
	for _, step := range path {
		if !step.Each {
			names = append(names, step.Name)
		}
	}
	return names
}
