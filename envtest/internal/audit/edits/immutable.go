package edits

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// A refusal calls a field immutable, or all of it but some parts that it names.
var (
	wholly = regexp.MustCompile(`(?i)\b(field|value) is immutable$`)
	partly = regexp.MustCompile(`(?i)(immutable.* except |fields other than )`)
)

// Immutable returns the field, at or above the edit's, that a refusal calls immutable.
func (e Edit) Immutable(refusal error) (_ Edit, ok bool) {
	var status *apierrors.StatusError
	if !errors.As(refusal, &status) || status.ErrStatus.Details == nil {
		return Edit{}, false
	}
	for _, cause := range status.ErrStatus.Details.Causes {
		path, err := fieldpath.Parse(cause.Field)
		n := len(path)
		if err != nil || n > len(e.place) ||
			!slices.EqualFunc(path, e.place[:n], func(s fieldpath.Step, at any) bool { return s.Name == fmt.Sprint(at) }) {
			continue
		}
		switch {
		case wholly.MatchString(cause.Message):
		case n < len(e.place) && partly.MatchString(cause.Message) &&
			!strings.Contains(strings.ToLower(cause.Message), strings.ToLower(fmt.Sprint(e.place[n]))):
			n++
		default:
			continue
		}
		return Edit{Path: e.Path[:min(n, len(e.Path))], place: e.place[:n]}, true
	}
	return Edit{}, false
}

// Within reports whether the edit is at or below the field.
func (e Edit) Within(field Edit) bool {
	return len(field.place) <= len(e.place) && slices.Equal(field.place, e.place[:len(field.place)])
}

// Removes reports whether the edit takes its field away.
func (e Edit) Removes() bool { return e.Values[0] == removal{} }
