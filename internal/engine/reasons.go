package engine

// reason is why a request may not be reconciled yet.
type reason uint8

const (
	ready reason = iota
	repeating
	looping
	excluded
	paced
	ownWrites
	paused
)

// reasons has the properties of each reason.
var reasons = [...]struct {
	label string // in quietwatch_delay_seconds
	text  string // completes "parked for"; a test harness waits for the reasons that have one
	// rank decides between two reasons for one request. Of equal ranks, the wait that ends first stays.
	rank int
	// holdsAll is true if the reason also holds back requeues, retries and new events. The latest such reason stays.
	holdsAll bool
}{
	repeating: {label: "repeat"},
	looping:   {label: "loop"},
	excluded:  {label: "excluded"},
	paced:     {label: "pacing", text: "a delayed event", rank: 1},
	ownWrites: {label: "own_writes", text: "the events of its own writes", rank: 2, holdsAll: true},
	paused:    {label: "paused", rank: 2, holdsAll: true},
}

// outranks reports whether the request stays parked as p, and not as next.
func (p *parked) outranks(next *parked) bool {
	switch was, is := reasons[p.reason], reasons[next.reason]; {
	case is.holdsAll:
		return false
	case was.rank != is.rank:
		return was.rank > is.rank
	}
	return next.until.IsZero() || !p.until.IsZero() && !next.until.Before(p.until)
}
