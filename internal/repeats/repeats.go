// Package repeats learns which changes repeatedly cause reconciles that do no work, and computes how long they can
// wait.
package repeats

import (
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
)

const (
	// maxPaths is how many paths are remembered for one request. Any further path always counts as new.
	maxPaths = 64
	// share divides the time for which a path has been repeating. The result is how long its events may wait.
	share = 10
	// ownNoiseAtOnce is how many events in a row are not postponed if they come from a request's own writes and change
	// only noise. A reconciler that always updates its condition timestamps stops only when two of its reconciles fall
	// within the same second.
	ownNoiseAtOnce = 2
)

// Path is a hash of a watch and a path in its objects. If two collide, a change may be postponed needlessly.
type Path uint32

// Learner holds what is known of one controller's requests.
type Learner struct {
	maxDelay time.Duration
	epoch    time.Time

	mu       sync.Mutex
	requests compact.Map[reconcile.Request, *history]
}

// history is what has happened to a request since its last work. Times count from the Learner's epoch.
type history struct {
	paths    []path
	lastRun  time.Duration
	ownNoise uint8 // events in a row
}

type path struct {
	id          Path
	stage       stage
	first, last time.Duration
}

type stage uint8

const (
	queued  stage = iota // it has changed, and no reconcile has followed yet
	running              // that reconcile is under way
	idle                 // it did no work
)

// New makes a Learner that postpones nothing for longer than maxDelay.
func New(maxDelay time.Duration) *Learner { return &Learner{maxDelay: maxDelay, epoch: time.Now()} }

func (l *Learner) now() time.Duration { return time.Since(l.epoch) }

// Update records an update that changed these paths, of which there is at least one. It returns how long the request
// can wait. OwnNoise says that the update is the request's own write, and changed only noise.
func (l *Learner) Update(request reconcile.Request, changed []Path, ownNoise bool) (delay time.Duration) {
	now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.requests.Get(request)
	if h == nil {
		h = &history{}
		l.requests.Set(request, h)
	}
	l.expire(h, now)
	interval := l.maxDelay
	for _, id := range changed {
		i := slices.IndexFunc(h.paths, func(p path) bool { return p.id == id })
		if i < 0 || h.paths[i].stage != idle {
			interval = 0
		}
		if i >= 0 {
			h.paths[i].last, interval = now, min(interval, (now-h.paths[i].first)/share)
		} else if len(h.paths) < maxPaths {
			h.paths = append(h.paths, path{id: id, first: now, last: now})
		}
	}
	if ownNoise {
		// Restart the count after a postponed event. Otherwise two slow reconciles would keep the timestamp updates going
		// forever.
		if h.ownNoise = (h.ownNoise + 1) % (ownNoiseAtOnce + 1); h.ownNoise > 0 {
			return 0
		}
	}
	return max(interval-(now-h.lastRun), 0)
}

func (l *Learner) expire(h *history, now time.Duration) {
	h.paths = slices.DeleteFunc(h.paths, func(p path) bool { return (now-p.last)/2 >= l.maxDelay })
}

// Begin is called before the reconciler.
func (l *Learner) Begin(request reconcile.Request) {
	l.change(request, func(h *history) {
		h.lastRun = l.now()
		h.advance(queued, running)
	})
}

// Idle is called after a reconcile that did no work. WroteNoise is true if it made a write that changed only noise.
func (l *Learner) Idle(request reconcile.Request, wroteNoise bool) {
	l.change(request, func(h *history) {
		if h.advance(running, idle); !wroteNoise {
			h.ownNoise = 0
		}
	})
}

func (h *history) advance(from, to stage) {
	for i := range h.paths {
		if h.paths[i].stage == from {
			h.paths[i].stage = to
		}
	}
}

func (l *Learner) change(request reconcile.Request, apply func(*history)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.requests.Get(request); h != nil {
		apply(h)
	}
}

// Forget is called after a reconcile that did work, and when the request's object is deleted.
func (l *Learner) Forget(request reconcile.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests.Delete(request)
}

// Sweep releases the requests whose paths have all stopped changing.
func (l *Learner) Sweep() {
	now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for request, h := range l.requests.All() {
		if l.expire(h, now); len(h.paths) == 0 {
			l.requests.Delete(request)
		}
	}
}
