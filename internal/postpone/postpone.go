package postpone

import (
	"hash/maphash"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// Update is an update event, as it concerns one request.
type Update struct {
	Watch  Watch
	Object Object
	// Changes is empty if the paths are not known.
	Changes []compare.Change
	// Many is true if Changes has one entry that stands for too many to list. Only a loop postpones such an update.
	Many bool
	// Urgent is true if the update must run at once, whatever its paths are.
	Urgent bool
	Writer Writer
	// Alone is true if the update is known to show nothing but the request's own write.
	Alone bool
}

// Object identifies the object of an update.
type Object struct {
	types.NamespacedName
	UID types.UID
}

// Writer is who caused an update.
type Writer uint8

// The writers. Without Instrument, every update is given as Other.
const (
	Other   Writer = iota
	Manager        // the manager's client, for something other than this request
	Claimed        // the manager's client without a reconcile's context, while this request was running
	Own            // a reconcile of this request
)

// Decision says when an update's request is to be reconciled.
type Decision struct {
	Verdict Verdict
	Wait    time.Duration // above zero for Repeat and Loop
}

// Verdict is the kind of a Decision.
type Verdict uint8

// The verdicts.
const (
	Run      Verdict = iota
	Repeat           // it waits, because its paths keep changing to no effect
	Loop             // it waits, because the request keeps waking itself
	Drop             // it wakes nothing, because the reconciler has seen this restamp of its own
	AskAgain         // it depends on how the running reconcile ends, so ask again after End
)

// Postponer holds what one controller has learned. It is safe for concurrent use, and calls nothing back.
type Postponer struct {
	Config
	epoch time.Time
	seed  maphash.Seed

	mu       sync.Mutex
	requests compact.Map[reconcile.Request, *history]
	evidence table
}

// New makes a Postponer.
func New(config Config) *Postponer {
	return &Postponer{Config: config, epoch: time.Now(), seed: maphash.MakeSeed()}
}

// now is the clock of all that is stored, because a Duration takes a third of the space of a Time.
func (p *Postponer) now() time.Duration { return time.Since(p.epoch) }

// Decide records an update, and says how long the request can wait.
func (p *Postponer) Decide(request reconcile.Request, u Update) Decision {
	now := p.now()
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.historyOf(request)
	if !p.MayPostpone(u) {
		h.cover(p.evidence.records(u, now), u.Writer >= Claimed || u.Many)
		return Decision{}
	}
	writer := p.writerOf(h, u, now)
	if writer >= Claimed {
		return p.decideOwn(h, u, now)
	}
	if u.Many {
		h.cover(nil, false)
		return Decision{}
	}
	records := p.evidence.records(u, now)
	h.cover(records, false)
	interval := p.maxDelay()
	for i, change := range u.Changes {
		changed, _ := h.touch(p.idOf(u, change), now, p.maxDelay())
		if interval = min(interval, changed.interval(now)); !h.repeats(changed) || records[i].matters() {
			interval = 0
		}
		if h.expect(changed); writer == Manager && changed.byManager < managerAtOnce {
			changed.byManager++
			interval = 0
		}
	}
	d := h.waitFor(Repeat, interval, now)
	h.postponed = h.postponed || d.Verdict == Repeat
	return d
}

// Start is what is known when a reconcile begins.
type Start struct {
	// Timer is true if a requeue or a poll has fallen due, or a retry was pending.
	Timer bool
	// Pathless is true if an event has woken the request that was not given to Decide.
	Pathless bool
}

// Begin is called before the reconciler.
func (p *Postponer) Begin(request reconcile.Request, s Start) Reconcile {
	now := p.now()
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.historyOf(request)
	r := Reconcile{request: request, history: h}
	if !s.Timer && !s.Pathless && !h.unclear {
		r.covers = h.covers
	}
	h.begin(s, now)
	return r
}

// Reconcile is a reconcile that has begun.
type Reconcile struct {
	request reconcile.Request
	history *history
	covers  []*record // nil if it is no evidence
}

// Outcome is how a reconcile ended.
type Outcome struct {
	Wrote  bool // it sent a write
	Worked bool // it changed more than a restamp or noise, in the cluster or outside it
	Failed bool // it returned an error or Waiting, or panicked
	// Conflict is true if one of its writes met a conflict.
	Conflict bool
	// Requeue is true if it asked to be called again after a time, and Retry if after its backoff.
	Requeue, Retry bool
}

// End is called after the reconciler. It reports whether the request must run again at once, because updates were
// postponed during a reconcile that turned out to do work.
func (p *Postponer) End(r Reconcile, o Outcome) (overdue bool) {
	now := p.now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !o.Failed {
		credit(r.covers, o.Worked, now)
	}
	h := r.history
	h.end(o, now)
	// With Instrument, only a write can bring an event that depends on this reconcile.
	if p.Instrumented && !o.Wrote && h.empty() && p.requests.Get(r.request) == h {
		p.requests.Delete(r.request)
	}
	return h.postponed && (o.Worked || o.Failed)
}

func (p *Postponer) historyOf(request reconcile.Request) *history {
	h := p.requests.Get(request)
	if h == nil {
		h = &history{}
		p.requests.Set(request, h)
	}
	return h
}

// Forget is called when the request's object is deleted.
func (p *Postponer) Forget(request reconcile.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests.Delete(request)
}

// Sweep releases the requests whose paths have all stopped changing, and the evidence that has faded.
func (p *Postponer) Sweep() {
	now := p.now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for request, h := range p.requests.All() {
		if h.expire(now, p.maxDelay()); h.empty() && now-h.ended >= guessWindow {
			p.requests.Delete(request)
		}
	}
	p.evidence.sweep(now)
}
