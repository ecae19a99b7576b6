package journal

import (
	"fmt"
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
	// maxUpdates is how many updates have their paths worked out.
	maxUpdates = 4
)

// maxHeld is how many updates of one controller's queued requests keep their objects alive, in case someone asks for
// their paths. The paths of further updates are worked out at once.
const maxHeld = 64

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
	// Own is true if the event comes from one of the request's own writes, or from a failed attempt of package external.
	Own bool
}

// Diff is where the two objects of an update differ.
type Diff struct {
	once          sync.Once
	before, after client.Object
	paths         []string
	more          bool
	known         bool // it never held objects
}

// NewDiff keeps the objects until their paths are first asked for.
func NewDiff(before, after client.Object) *Diff { return &Diff{before: before, after: after} }

// KnownDiff is for an update whose paths have been worked out already.
func KnownDiff(paths []string) *Diff {
	d := &Diff{paths: paths[:min(len(paths), maxPaths)], more: len(paths) > maxPaths, known: true}
	d.once.Do(func() {})
	return d
}

func (d *Diff) resolve() (paths []string, more bool) {
	d.once.Do(func() {
		d.paths, d.more = compare.Substance.Diff(d.before, d.after, maxPaths)
		d.before, d.after = nil, nil
	})
	return d.paths, d.more
}

// Explanation is a Cause with its paths worked out. It is what explain.Cause shows.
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
	noted     []noted
	first     [1]noted // saves an allocation in the usual case
	updates   int
	held      int // of the updates, those that keep their objects alive
	cut       bool
	cutOthers bool // one of those that were cut is not Own
	wanted    bool // the rules would have passed one, listed or not

	explain sync.Once
	causes  []Explanation
}

type noted struct {
	Cause
	stripped bool // its Diff was dropped
}

// add reports whether it kept a Diff that may hold objects.
func (p *pending) add(o *Cause) (keptDiff bool) {
	p.wanted = p.wanted || !o.Unwanted
	switch last := len(p.noted) - 1; {
	case last < 0:
		p.noted = p.first[:0]
	case p.noted[last].Cause == *o: // Handlers may add one request twice for an event.
		return false
	case last+1 == maxCauses:
		p.cut, p.cutOthers = true, p.cutOthers || !o.Own
		return false
	}
	n := noted{Cause: *o}
	if o.Diff != nil {
		if p.updates++; p.updates > maxUpdates {
			n.Diff, n.stripped = nil, true
		}
	}
	p.noted = append(p.noted, n)
	return n.Diff != nil && !n.Diff.known
}

// explained computes the paths on the first call. No cause may be added after that.
func (p *pending) explained() []Explanation {
	p.explain.Do(func() {
		for i, n := range p.noted {
			c := Explanation{Event: n.Event, Object: n.Object, Truncated: n.stripped}
			if n.Watch != nil {
				c.Watch, c.Kind = n.Watch.name, n.Watch.kind
			}
			if n.Diff != nil {
				c.Paths, c.Truncated = n.Diff.resolve()
			}
			c.Truncated = c.Truncated || p.cut && i == len(p.noted)-1
			p.causes = append(p.causes, c)
		}
	})
	return p.causes
}
