package pace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/quietwatch/quietwatch/internal/suggest"
)

// The longest value and entry that Set accepts, in bytes.
const (
	maxValueLength = 64 << 10
	maxEntryLength = 512
)

// Overrides is what pacing.Overrides holds.
type Overrides struct {
	mu          sync.Mutex
	entries     []entry
	controllers []string // those built with it
}

type entry struct {
	text    string
	target  string
	pattern *regexp.Regexp
	setting *setting
	value   Policy // with only that setting
}

// Set adds all of the entries, or none.
func (o *Overrides) Set(value string) error {
	if len(value) > maxValueLength {
		return fmt.Errorf("the overrides are longer than %d bytes", maxValueLength)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.controllers) > 0 {
		return errors.New("controllers have already been built with these overrides (parse flags first)")
	}
	entries := slices.Clone(o.entries)
	for text := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == '\n' }) {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		e, err := parseEntry(text)
		if err != nil {
			return fmt.Errorf("override %.200q: %w", text, err)
		}
		entries = append(slices.DeleteFunc(entries, func(earlier entry) bool {
			return earlier.target == e.target && earlier.setting == e.setting
		}), e)
	}
	byTarget := map[string][]entry{}
	for _, e := range entries {
		byTarget[e.target] = append(byTarget[e.target], e)
	}
	for _, e := range entries {
		if _, err := resolve(Policy{}, byTarget[e.target]); err != nil {
			return err
		}
	}
	o.entries = entries
	return nil
}

func parseEntry(text string) (entry, error) {
	if len(text) > maxEntryLength || !utf8.ValidString(text) {
		return entry{}, fmt.Errorf("the entry must be valid UTF-8 of up to %d bytes", maxEntryLength)
	}
	key, value, ok := strings.Cut(text, "=")
	dot := strings.LastIndex(key, ".")
	if !ok || dot < 0 || strings.TrimSpace(key[:dot]) == "" {
		return entry{}, errors.New("the entry has the wrong form (write controller.setting=value, with * for " +
			"every controller)")
	}
	if strings.Contains(value, "=") {
		return entry{}, errors.New("the entry has more than one = (separate entries with commas)")
	}
	e := entry{text: text, target: strings.TrimSpace(key[:dot])}
	name := strings.NewReplacer(" ", "", "\t", "", "-", "", "_", "").Replace(key[dot+1:])
	var names []string
	for _, s := range settings {
		if names = append(names, s.name); strings.EqualFold(s.name, name) {
			e.setting = s
		}
	}
	if e.setting == nil {
		return entry{}, fmt.Errorf("there is no setting %q%s", strings.TrimSpace(key[dot+1:]), suggest.Hint(name, names))
	}
	e.pattern = regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(e.target), `\*`, ".*") + "$")
	err := e.setting.parse(&e.value, value)
	return e, err
}

func (o *Overrides) String() string {
	if o == nil {
		return ""
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	texts := make([]string, len(o.entries))
	for i, e := range o.entries {
		texts[i] = e.text
	}
	return strings.Join(texts, ",")
}

// matching returns the entries for a controller, lowest precedence first.
func (o *Overrides) matching(controller string) []entry {
	if o == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	found := slices.DeleteFunc(slices.Clone(o.entries), func(e entry) bool { return !e.pattern.MatchString(controller) })
	strength := func(e entry) int {
		if e.exact() {
			return maxEntryLength
		}
		return len(e.target)
	}
	slices.SortStableFunc(found, func(a, b entry) int { return strength(a) - strength(b) })
	return found
}

func (e entry) exact() bool { return !strings.Contains(e.target, "*") }

// Built records that a controller was built with these overrides.
func (o *Overrides) Built(controller string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.controllers = append(o.controllers, controller)
}

// Unmatched returns an error for each entry that matches no controller.
func (o *Overrides) Unmatched() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	var errs []error
	for _, e := range o.entries {
		if !slices.ContainsFunc(o.controllers, e.pattern.MatchString) {
			errs = append(errs, fmt.Errorf("override %q matches no controller that was built with WithOverrides%s",
				e.text, suggest.Hint(e.target, o.controllers)))
		}
	}
	return errors.Join(errs...)
}
