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
	"github.com/quietwatch/quietwatch/internal/diagnosis"
	"github.com/quietwatch/quietwatch/internal/metrics"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// Book holds the journals of one manager. The zero value works.
type Book struct {
	open     atomic.Bool
	mu       sync.Mutex
	journals []*Journal
	unnamed  *Journal
}

// Open makes the journals keep a history from now on. The paths of every update are then listed.
func (b *Book) Open() { b.open.Store(true) }

// Add makes a journal show in the Book's reports.
func (b *Book) Add(j *Journal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j.book.Store(b)
	b.journals = append(b.journals, j)
}

// Unattributed returns the journal that counts the writes of no known controller. Its name is empty.
func (b *Book) Unattributed() *Journal {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unnamed == nil {
		b.unnamed = &Journal{writes: map[writeKey]*writeCounters{}}
	}
	return b.unnamed
}

// Journal holds the records of one controller.
type Journal struct {
	name      string
	observing bool
	detector  *diagnosis.Detector
	book      atomic.Pointer[Book]
	byCause   map[Event]prometheus.Counter

	mu       sync.Mutex
	watches  []*Watch
	pending  compact.Map[reconcile.Request, *pending]
	clocks   compact.Map[reconcile.Request, clock]
	history  history
	evidence evidence
	writes   map[writeKey]*writeCounters
}

// clock is the requeue that a request's last reconcile asked for.
type clock struct {
	event Event
	due   time.Time
	// beyond is how long after a drift poll the reconciler's own requeue is due, or zero.
	beyond time.Duration
	// dropped holds the causes that led to the requeue, if the rules would have prevented it.
	dropped []place
	// conflicted holds the causes of a reconcile that met a conflict, which are its retry's too.
	conflicted []place
	carried    bool      // see Run.CarryCause
	displaced  time.Time // when the wanted requeue was due whose place this one has taken
}

// asked reports whether the reconciler has asked for the requeue. A drift poll is the library's doing.
func (c clock) asked() bool { return c.event != "" && c.event != Drift || c.beyond > 0 }

// New makes a Journal. Observing says that the controller gets the events that its rules would drop.
func New(controller string, observing bool, detector *diagnosis.Detector) *Journal {
	j := &Journal{
		name: controller, observing: observing, detector: detector, byCause: map[Event]prometheus.Counter{},
		evidence: evidence{records: map[place]*record{}, idle: map[string]*idleCauses{}},
		writes:   map[writeKey]*writeCounters{},
	}
	for _, e := range []Event{Create, Update, Delete, Generic, Resync, Trigger, Requeue, Retry, Waiting, Drift, unknown} {
		j.byCause[e] = metrics.Reconciles.WithLabelValues(controller, string(e))
	}
	return j
}

// Watch counts the events of one watch.
type Watch struct {
	name, rule                 string
	kind                       schema.GroupVersionKind
	passed, dropped, postponed tally
	missed                     prometheus.Counter
	Traits
}

// Traits say which rule can be proposed for a watch.
type Traits struct {
	Primary bool // it is the For watch
	// Base is its present rule as Go code, or what stands for no rule. It is empty if no rule can be proposed.
	Base string
}

// Kind returns the watched kind.
func (w *Watch) Kind() schema.GroupVersionKind { return w.kind }

// tally keeps its own count in addition to the metric, because all managers in a process share the registry.
type tally struct {
	own    atomic.Uint64
	metric prometheus.Counter
}

// Watch returns the counters of a watch. Watches with the same name, kind and rule share them.
func (j *Journal) Watch(name, rule string, kind schema.GroupVersionKind, traits Traits) *Watch {
	j.mu.Lock()
	defer j.mu.Unlock()
	same := func(w *Watch) bool { return w.name == name && w.rule == rule && w.kind == kind }
	if i := slices.IndexFunc(j.watches, same); i >= 0 {
		return j.watches[i]
	}
	w := &Watch{name: name, rule: rule, kind: kind, Traits: traits}
	w.missed = metrics.MissedWakes.WithLabelValues(j.name, name)
	w.passed.metric = metrics.Events.WithLabelValues(j.name, name, "passed")
	w.dropped.metric = metrics.Events.WithLabelValues(j.name, name, "dropped")
	w.postponed.metric = metrics.Postponed.WithLabelValues(j.name, name)
	j.watches = append(j.watches, w)
	return w
}

func (w *Watch) String() string { return w.name }

// Count counts one event. W may be nil.
func (w *Watch) Count(passed bool) {
	if w == nil {
		return
	}
	if passed {
		w.passed.count()
	} else {
		w.dropped.count()
	}
}

func (t *tally) count() {
	t.own.Add(1)
	t.metric.Inc()
}

// Postponed counts an update that waits.
func (j *Journal) Postponed(w *Watch, changes []compare.Change) {
	w.postponed.count()
	if !j.Recording() {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, change := range changes {
		if !slices.ContainsFunc(changes[:i], func(c compare.Change) bool { return c.Text == change.Text }) {
			j.evidence.record(w.placeOf(change)).postponed++
		}
	}
}

// Recording reports whether someone can see the history.
func (j *Journal) Recording() bool {
	book := j.book.Load()
	return book != nil && book.open.Load()
}

// Weighing reports whether the journal keeps evidence, for which it needs the changes of each update.
func (j *Journal) Weighing() bool { return j.observing || j.Recording() }

// Note records a cause, before its request is queued. Changes is empty unless the journal is Weighing.
func (j *Journal) Note(request reconcile.Request, cause *Cause, changes []compare.Change) {
	j.mu.Lock()
	p := j.pending.Get(request)
	if p == nil {
		p = &pending{}
		j.pending.Set(request, p)
	}
	if p.add(cause); j.Weighing() {
		p.addPlaces(cause, changes)
	}
	// A controller that has not reconciled yet may be a standby, whose requests wait for days.
	list := cause.Diff != nil && (j.pending.Len() > maxLazy || j.history.runs == 0)
	j.mu.Unlock()
	if list {
		cause.Diff.Paths()
	}
}

// Asked reports whether a request that is due has a cause that is not the library's doing. If not, it also returns when
// the reconciler's own requeue falls due, or zero.
func (j *Journal) Asked(request reconcile.Request) (asked bool, requeue time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	p, timer := j.pending.Get(request), j.clocks.Get(request)
	if timer.asked() {
		requeue = timer.due.Add(timer.beyond)
	}
	return p == nil && timer.event != Drift || p != nil && p.asked || timer.asked() && !time.Now().Before(requeue), requeue
}

// Abandon forgets a request, unless something other than the library still wants it reconciled. It reports whether it
// did.
func (j *Journal) Abandon(request reconcile.Request) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if p := j.pending.Get(request); p != nil && p.asked || j.clocks.Get(request).asked() {
		return false
	}
	j.pending.Delete(request)
	j.clocks.Delete(request)
	return true
}

// Queued reports whether an event is waiting for the request's next reconcile.
func (j *Journal) Queued(request reconcile.Request) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.pending.Get(request) != nil
}

// Wanted reports whether an event that the rules pass is waiting for the request's next reconcile.
func (j *Journal) Wanted(request reconcile.Request) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	p := j.pending.Get(request)
	return p != nil && p.wanted
}
