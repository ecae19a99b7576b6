// Package pace decides when a request is reconciled next.
package pace

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Policy mirrors pacing.Policy, which documents it.
type Policy struct {
	MaxConcurrentReconciles int
	MinPollInterval         time.Duration
	PollInterval            time.Duration
	DriftInterval           time.Duration
	MinBackoff, MaxBackoff  time.Duration
	Debounce                time.Duration
	Jitter                  float64
	Burst                   int
	MinInterval             time.Duration
	AllowAnnotations        bool
}

// never is an interval, a burst or a jitter that is turned off.
const never = -1

// maxCount keeps a typing mistake from starting millions of workers.
const maxCount = 100_000

var defaults = Policy{
	MinPollInterval: time.Second, PollInterval: 30 * time.Second, DriftInterval: never,
	MinBackoff: 5 * time.Millisecond, MaxBackoff: 1000 * time.Second,
	Debounce: never, Jitter: 0.1, Burst: 50, MinInterval: time.Second,
}

// setting is one field of a Policy.
type setting struct {
	name  string
	parse func(into *Policy, text string) error
	copy  func(into, from *Policy)
	isSet func(*Policy) bool
	text  func(*Policy) string
}

var (
	workers     = field("maxConcurrentReconciles", func(p *Policy) *int { return &p.MaxConcurrentReconciles }, count)
	minPoll     = field("minPollInterval", func(p *Policy) *time.Duration { return &p.MinPollInterval }, orNever(duration))
	maxPoll     = field("pollInterval", func(p *Policy) *time.Duration { return &p.PollInterval }, orNever(duration))
	drift       = field("driftInterval", func(p *Policy) *time.Duration { return &p.DriftInterval }, orNever(duration))
	minBackoff  = field("minBackoff", func(p *Policy) *time.Duration { return &p.MinBackoff }, duration)
	maxBackoff  = field("maxBackoff", func(p *Policy) *time.Duration { return &p.MaxBackoff }, duration)
	debounce    = field("debounce", func(p *Policy) *time.Duration { return &p.Debounce }, orNever(duration))
	jitter      = field("jitter", func(p *Policy) *float64 { return &p.Jitter }, orNever(share))
	burst       = field("burst", func(p *Policy) *int { return &p.Burst }, orNever(count))
	minInterval = field("minInterval", func(p *Policy) *time.Duration { return &p.MinInterval }, orNever(duration))
	annotations = field("allowAnnotations", func(p *Policy) *bool { return &p.AllowAnnotations }, boolean)

	settings = []*setting{
		workers, minPoll, maxPoll, drift, minBackoff, maxBackoff, debounce, jitter, burst, minInterval, annotations,
	}
)

// bounds are a minimum and its maximum.
var bounds = []struct {
	low, high *setting
	inverted  func(*Policy) bool
}{
	{minPoll, maxPoll, func(p *Policy) bool { return p.PollInterval > 0 && p.MinPollInterval > p.PollInterval }},
	{minBackoff, maxBackoff, func(p *Policy) bool { return p.MaxBackoff > 0 && p.MinBackoff > p.MaxBackoff }},
}

func field[T comparable](name string, at func(*Policy) *T, parse func(string) (T, error)) *setting {
	var zero T
	return &setting{
		name: name,
		parse: func(into *Policy, text string) (err error) {
			*at(into), err = parse(strings.ToLower(strings.TrimSpace(text)))
			return err
		},
		copy:  func(into, from *Policy) { *at(into) = *at(from) },
		isSet: func(p *Policy) bool { return *at(p) != zero },
		text:  func(p *Policy) string { return fmt.Sprint(*at(p)) },
	}
}

// show is text, with "never" for a value that is turned off.
func (s *setting) show(p *Policy) string {
	if text := s.text(p); !strings.HasPrefix(text, "-") {
		return text
	}
	return "never"
}

func orNever[T int | float64 | time.Duration](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		if text == "never" {
			return never, nil
		}
		value, err := parse(text)
		if err != nil {
			err = fmt.Errorf("%w (write never to turn it off)", err)
		}
		return value, err
	}
}

var errNotPositive = errors.New("it must be above zero")

func duration(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, errors.New("a duration needs a unit, as in 30s or 5m")
	}
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	switch {
	case err != nil:
		return 0, errors.New("it is not a duration such as 30s, 5m or 24h")
	case d <= 0:
		return 0, errNotPositive
	}
	return d, nil
}

func count(text string) (int, error) {
	n, err := strconv.Atoi(text)
	switch {
	case err != nil || n > maxCount:
		return 0, fmt.Errorf("it is not a whole number up to %d", maxCount)
	case n <= 0:
		return 0, errNotPositive
	}
	return n, nil
}

func share(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(f) || f < 0 || f >= 1:
		return 0, errors.New("it is not a fraction from 0 to below 1, such as 0.1")
	case f == 0:
		return never, nil
	}
	return f, nil
}

func boolean(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("it is neither true nor false")
	}
	return value, nil
}
