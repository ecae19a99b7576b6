package postpone

import (
	"cmp"
	"slices"
	"time"

	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// DefaultMaxDelay is the longest delay without Adaptive.
const DefaultMaxDelay = time.Minute

// Config holds the settings of a controller.
type Config struct {
	Adaptive     time.Duration // the longest delay, or zero without Adaptive
	Instrumented bool
	ObserveOnly  bool
}

func (c Config) maxDelay() time.Duration { return cmp.Or(c.Adaptive, DefaultMaxDelay) }

// Watch holds the settings of a watch.
type Watch struct {
	Name    string
	Primary bool // it is the For watch
	Choice  Choice
}

// Choice is what the user has said about a watch's updates.
type Choice uint8

// The choices.
const (
	NoRule     Choice = iota
	Predicates        // WithPredicates or WithEventFilter, and no more
	Stated            // When or Loud
)

// Reach is which updates of a watch may be postponed.
type Reach uint8

// The reaches.
const (
	Nothing Reach = iota
	Noise
	Status
	StatusAndMetadata
	Everything
)

// Describe returns the words that end the description of a rule.
func (r Reach) Describe() string {
	const repeats = ", postponing repeats"
	return [...]string{
		Nothing: "", Noise: repeats + " of noise", Status: repeats + " in the status",
		StatusAndMetadata: repeats + " in the status and the metadata", Everything: repeats,
	}[r]
}

// Reach returns which updates of the watch may be postponed.
func (c Config) Reach(w Watch) Reach {
	switch adaptive := c.Adaptive > 0; {
	case c.ObserveOnly, w.Choice == Stated, w.Choice == Predicates && !adaptive:
		return Nothing
	case adaptive && w.Primary:
		return StatusAndMetadata
	case adaptive:
		return Everything
	case w.Primary:
		return Status
	}
	return Noise
}

func (r Reach) includes(c compare.Change) bool {
	return r == Everything || r >= StatusAndMetadata && c.In("metadata") && c.Substantial() ||
		r >= Status && c.In("status") || r >= Noise && c.Noise
}

// MayPostpone reports whether an update of this sort can ever wait. If it cannot, its Writer matters little.
func (c Config) MayPostpone(u Update) bool {
	reach := c.Reach(u.Watch)
	return !u.Urgent && len(u.Changes) > 0 &&
		!slices.ContainsFunc(u.Changes, func(change compare.Change) bool { return !reach.includes(change) })
}
