package edits

import (
	"encoding/base64"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxChoices is how many values of an enum are tried.
const maxChoices = 8

var (
	opposites = [][2]string{{"true", "false"}, {"on", "off"}, {"yes", "no"}, {"enabled", "disabled"}, {"1", "0"}}
	lastDigit = regexp.MustCompile(`[0-9][^0-9]*$`)
	quoted    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// others returns values to put in the place of a scalar, those that are likeliest to mean something first.
func others(value any) []any {
	switch value := value.(type) {
	case bool:
		return []any{!value}
	case int64:
		return []any{value + 1, value - 1, value * 2}
	case float64:
		return []any{value + 1, value / 2}
	case string:
		var values []any
		for _, text := range otherTexts(value) {
			values = append(values, text)
		}
		return append(values, otherBytes(value)...)
	}
	return nil
}

func otherBytes(encoded string) (values []any) {
	plain, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil
	}
	// A new line keeps JSON and PEM valid.
	for _, text := range append(otherTexts(string(plain)), string(plain)+"\n") {
		values = append(values, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	return values
}

func otherTexts(text string) (texts []string) {
	for _, pair := range opposites {
		for i, word := range pair {
			switch other := pair[1-i]; {
			case !strings.EqualFold(text, word):
			case text == word:
				texts = append(texts, other)
			case text == strings.ToUpper(word):
				texts = append(texts, strings.ToUpper(other))
			default:
				texts = append(texts, strings.ToUpper(other[:1])+other[1:])
			}
		}
	}
	if instant, err := time.Parse(time.RFC3339, text); err == nil {
		texts = append(texts, instant.Add(time.Hour).Format(time.RFC3339))
	}
	// Another digit keeps the form of a quantity, a duration, a version or an address.
	if at := lastDigit.FindStringIndex(text); at != nil {
		texts = append(texts, text[:at[0]]+string("1234567898"[text[at[0]]-'0'])+text[at[0]+1:])
	}
	texts = append(texts, text+"x")
	if text != "" { // for a limit on length, or a pattern
		texts = append(texts, text[:len(text)-1]+"a", text[:len(text)-1]+"A")
	}
	return texts
}

// Choices returns an edit for each value that a refusal of this value names as supported, as that of an enum does.
func (e Edit) Choices(value any, refusal error) (choices []Edit) {
	text, isText := value.(string)
	var status *apierrors.StatusError
	if !isText || !errors.As(refusal, &status) || status.ErrStatus.Details == nil {
		return nil
	}
	for _, cause := range status.ErrStatus.Details.Causes {
		refused, supported, _ := strings.Cut(cause.Message, "supported values: ")
		if cause.Type != metav1.CauseTypeFieldValueNotSupported || !strings.Contains(refused, strconv.Quote(text)) {
			continue
		}
		for _, literal := range quoted.FindAllString(supported, maxChoices) {
			if choice, err := strconv.Unquote(literal); err == nil {
				choices = append(choices, Edit{Path: e.Path, Values: []any{choice}, place: e.place})
			}
		}
		break
	}
	return choices
}
