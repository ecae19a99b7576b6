package journal

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// Limits for one request.
const (
	maxCauses = 10
	maxPaths  = 10
	// maxUpdates is how many updates keep their paths.
	maxUpdates = 4
)

// MaxChanges is how many changes of one update are listed.
const MaxChanges = 32

// maxLazy is how many requests of one controller keep the objects of their updates alive, in case someone asks for the
// paths. The paths of further updates are listed at once.
const maxLazy = 64

// Event is explain.Event.
type Event string

// The events, which package explain documents.
const (
	Create  Event = "Create"
	Update  Event = "Update"
	Delete  Event = "Delete"
	Generic Event = "Generic"
	Resync  Event = "Resync"
	Trigger Event = "Trigger"
	Requeue Event = "Requeue"
	Retry   Event = "Retry"
	Waiting Event = "Waiting"
	Drift   Event = "Drift"
	// unknown is for a reconcile whose event arrived just as the previous one began, and was listed as its cause.
	unknown Event = "Unknown"
)

// Cause is what made a source add to the queue.
type Cause struct {
	Watch  *Watch
	Event  Event
	Object client.ObjectKey
	// Diff is set only for an update.
	Diff *Diff
	// Unwanted says that the rules would have dropped it.
	Unwanted bool
	// Own is true if the event comes from one of the request's own writes, or from its own requeue.
	Own bool
	// Unasked is true if the wake is the library's doing, so that upstream's builder would not reconcile for it now.
	Unasked bool
	// Weighed is true if the postponer knows the update's paths, and Postponed if the update waits.
	Weighed, Postponed bool
}

// Diff is where the two objects of an update differ.
type Diff struct {
	once          sync.Once
	before, after client.Object // until the paths are listed
	paths         []string
	more          bool
}

// LazyDiff keeps the objects until their paths are first asked for.
func LazyDiff(before, after client.Object) *Diff { return &Diff{before: before, after: after} }

// KnownDiff is for an update whose changes have been listed. More says that there are others.
func KnownDiff(changes []compare.Change, more bool) *Diff {
	d := &Diff{}
	d.once.Do(func() { d.set(changes, more) })
	return d
}

func (d *Diff) set(changes []compare.Change, more bool) {
	if d.paths, d.more = compare.Texts(changes), more; len(d.paths) > maxPaths {
		d.paths, d.more = slices.Clone(d.paths[:maxPaths]), true
	}
}

// Paths returns the first paths without noise, and whether there are more.
func (d *Diff) Paths() (paths []string, more bool) {
	d.once.Do(func() {
		d.set(compare.Changes(d.before, d.after, MaxChanges))
		d.before, d.after = nil, nil
	})
	return d.paths, d.more
}

// Explanation is a Cause as explain.Cause shows it.
type Explanation struct {
	Watch     string
	Event     Event
	Kind      schema.GroupVersionKind
	Object    client.ObjectKey
	Paths     []string
	Truncated bool
}

func (c Explanation) String() string {
	text := string(c.Event)
	if c.Object.Name != "" {
		text += fmt.Sprintf(" of %s %s", c.Kind.Kind, strings.TrimPrefix(c.Object.String(), "/"))
	}
	if len(c.Paths) > 0 {
		text += " at " + strings.Join(c.Paths, ", ")
	}
	if c.Watch != "" {
		text += " (" + c.Watch + ")"
	}
	if c.Truncated {
		text += ", and more"
	}
	return text
}

// pending holds the causes that have arrived for a request since its last reconcile began.
type pending struct {
	noted   []Cause
	first   [1]Cause // saves an allocation in the usual case
	updates uint8
	cut     bool

	// These also count the causes that were cut.
	wanted    bool // the rules would have passed one
	asked     bool // one is not Unasked
	unweighed bool // one is not Weighed
	others    bool // one is not Own

	// These are kept only for the evidence.
	pathless bool // one would have woken the request whatever paths a rule ignores
	dropped  bool // one is Unwanted
	overflow bool // there were more than maxPlaces
	places   []place
}

func (p *pending) addPlaces(c *Cause, changes []compare.Change) {
	p.pathless, p.dropped = p.pathless || len(changes) == 0 || len(changes) == MaxChanges, p.dropped || c.Unwanted
	if len(changes) == 0 && c.Unwanted {
		p.addPlace(place{watch: c.Watch})
	}
	for _, change := range changes {
		p.addPlace(c.Watch.placeOf(change))
	}
}

func (p *pending) addPlace(at place) {
	switch {
	case slices.Contains(p.places, at):
	case len(p.places) == maxPlaces:
		p.overflow = true
	default:
		p.places = append(p.places, at)
	}
}

// stripped replaces the Diff of the updates past maxUpdates.
var stripped = KnownDiff(nil, true)

func (p *pending) add(c *Cause) {
	p.wanted, p.asked, p.unweighed = p.wanted || !c.Unwanted, p.asked || !c.Unasked, p.unweighed || !c.Weighed
	p.others = p.others || !c.Own
	switch last := len(p.noted) - 1; {
	case last < 0:
		p.noted = p.first[:0]
	case p.noted[last] == *c: // Handlers may add one request twice for an event.
		return
	case c.Postponed && slices.ContainsFunc(p.noted, c.repeats):
		return
	case last+1 == maxCauses:
		p.cut = true
		return
	}
	if p.noted = append(p.noted, *c); c.Diff != nil {
		if p.updates++; p.updates > maxUpdates {
			p.noted[len(p.noted)-1].Diff = stripped
		}
	}
}

// repeats reports whether a postponed update would be listed in the same words as an earlier one.
func (c *Cause) repeats(earlier Cause) bool {
	diff := earlier.Diff
	earlier.Diff = c.Diff
	return earlier == *c && slices.Equal(diff.paths, c.Diff.paths)
}

func (p *pending) explained() (causes []Explanation) {
	for i, n := range p.noted {
		c := Explanation{Event: n.Event, Object: n.Object}
		if n.Watch != nil {
			c.Watch, c.Kind = n.Watch.name, n.Watch.kind
		}
		if n.Diff != nil {
			c.Paths, c.Truncated = n.Diff.Paths()
		}
		c.Truncated = c.Truncated || p.cut && i == len(p.noted)-1
		causes = append(causes, c)
	}
	return causes
}
