// Package journal records the causes of a controller's reconciles.
package journal

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/metrics"
)

// Book holds the journals of one manager. The zero value works.
type Book struct {
	open     atomic.Bool
	mu       sync.Mutex
	journals []*Journal
}

// Open makes the journals keep a history from now on. The paths of every reconcile must then be computed.
func (b *Book) Open() { b.open.Store(true) }

// Add makes a journal show in the Book's reports.
func (b *Book) Add(j *Journal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j.book.Store(b)
	b.journals = append(b.journals, j)
}

// Journal holds the records of one controller.
type Journal struct {
	name      string
	observing bool
	book      atomic.Pointer[Book]
	byCause   map[Event]prometheus.Counter

	mu      sync.Mutex
	watches []*Watch
	pending compact.Map[reconcile.Request, *pending]
	clocks  compact.Map[reconcile.Request, clock]
	held    int // see maxHeld
	history history
}

// clock is the requeue that a request's last reconcile asked for.
type clock struct {
	event Event
	due   time.Time
	// dropped holds the causes that led to the requeue, if the rules would have prevented it.
	dropped   []Explanation
	carried   bool      // see Run.CarryCause
	displaced time.Time // when the wanted requeue was due whose place this one has taken
}

// New makes a Journal. Observing says that the controller gets the events that its rules would drop.
func New(controller string, observing bool) *Journal {
	j := &Journal{name: controller, observing: observing, byCause: map[Event]prometheus.Counter{}}
	for _, e := range []Event{Create, Update, Delete, Generic, Resync, Trigger, Requeue, Retry, Waiting, Drift, unknown} {
		j.byCause[e] = metrics.Reconciles.WithLabelValues(controller, string(e))
	}
	return j
}

// Watch counts the events of one watch.
type Watch struct {
	name, rule      string
	kind            schema.GroupVersionKind
	passed, dropped tally
	postponed       atomic.Uint64
}

// Kind returns the watched kind.
func (w *Watch) Kind() schema.GroupVersionKind { return w.kind }

// tally keeps its own count in addition to the metric, because all managers in a process share the registry.
type tally struct {
	own    atomic.Uint64
	metric prometheus.Counter
}

// Watch returns the counters of a watch. Watches with the same name, kind and rule share them.
func (j *Journal) Watch(name, rule string, kind schema.GroupVersionKind) *Watch {
	j.mu.Lock()
	defer j.mu.Unlock()
	same := func(w *Watch) bool { return w.name == name && w.rule == rule && w.kind == kind }
	if i := slices.IndexFunc(j.watches, same); i >= 0 {
		return j.watches[i]
	}
	w := &Watch{name: name, rule: rule, kind: kind}
	w.passed.metric = metrics.Events.WithLabelValues(j.name, name, "passed")
	w.dropped.metric = metrics.Events.WithLabelValues(j.name, name, "dropped")
	j.watches = append(j.watches, w)
	return w
}

func (w *Watch) String() string { return w.name }

// Count counts one event. W may be nil.
func (w *Watch) Count(passed bool) {
	if w == nil {
		return
	}
	t := &w.dropped
	if passed {
		t = &w.passed
	}
	t.own.Add(1)
	t.metric.Inc()
}

// Postponed counts an update that repeats at these paths.
func (j *Journal) Postponed(w *Watch, paths []string) {
	w.postponed.Add(1)
	metrics.Postponed.WithLabelValues(j.name, w.name).Inc()
	if !j.recording() {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, path := range paths {
		j.history.repeats.count(Place{w.name, path})
	}
}

// recording reports whether someone can see the history.
func (j *Journal) recording() bool {
	book := j.book.Load()
	return book != nil && book.open.Load()
}

// Note records a cause, before its request is queued.
func (j *Journal) Note(request reconcile.Request, cause *Cause) {
	j.mu.Lock()
	p := j.pending.Get(request)
	if p == nil {
		p = &pending{}
		j.pending.Set(request, p)
	}
	resolve := p.add(cause)
	// A controller that has not reconciled yet may be a standby, whose requests wait for days.
	if resolve && j.held < maxHeld && j.history.runs > 0 {
		resolve = false
		p.held++
		j.held++
	}
	j.mu.Unlock()
	if resolve {
		cause.Diff.resolve()
	}
}

// Wanted reports whether an event that the rules pass is waiting for the request's next reconcile.
func (j *Journal) Wanted(request reconcile.Request) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	p := j.pending.Get(request)
	return p != nil && p.wanted
}
