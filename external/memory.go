package external

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/object"
)

const (
	// forgetAfter is for objects that go without a last call.
	forgetAfter = 24 * time.Hour
	// maxIdle is how many objects keep their backup for longer than that. An object at rest may not be seen for months.
	maxIdle = 100_000
)

// notes are what this process knows of one object beyond what is stored on it. On a type with conditions, losing them
// costs time or a person's help, and never a second resource.
type notes struct {
	known   *backup  // the newest that the object is known to have had
	heard   *backup  // what a person's edit has made of the one in the status, in case the edit is removed at once
	outcome *outcome // known, and not yet on the object
	failure *failure

	behind       bool // the status has been written, and the annotations have not
	statusLosses int
	finalizers   finalizers

	// absent has been out of sight since then, by this process's clock.
	absent sought
	since  time.Time

	standing string    // the attempt that nobody will withdraw any more
	repeated time.Time // when the id of such an attempt became known; another replica may be repeating it

	unseen   string // the attempt whose resource this process has created, and never seen
	deleted  string // the id for which Delete has worked
	late     string // the attempt whose late resource is being deleted
	finished bool   // the object is being deleted, and what it leaves has been reported

	// Events have named these.
	reported, announced string // the attempt that asks for a person, and the one that is given up
	refused             bool   // the API server has refused the condition
	badPolicy           string
}

func (n *notes) remember(b backup) {
	if n.known != nil || !b.equal(backup{orphan: b.orphan}) || b.serial > 0 {
		n.known = &b
	}
}

// outcome has no id if nothing was created.
type outcome struct {
	attempt, id string
	asked       time.Time // the attempt was stored no earlier
}

// sought is what a call of Find or Observe looks for. Each has a clock of its own: an id may equal its attempt, or
// come again with a later one, and until the object is deleted another replica may repeat the attempt.
type sought struct {
	attempt, id string
	terminating bool
}

// absentFor returns how long the resource has been out of sight, counting from the first call. The id is empty while
// only the attempt is known.
func (v *visit[T]) absentFor(id string) time.Duration {
	if what := (sought{v.attempt, id, object.Terminating(v.obj)}); v.absent != what {
		v.absent, v.since = what, time.Now()
	}
	return time.Since(v.since)
}

// resetAbsence is for when the resource has been seen, may have been created, or could not be looked for.
func (n *notes) resetAbsence() { n.absent, n.since = sought{}, time.Time{} }

// memory lends out each object's notes, to one caller at a time.
type memory struct {
	mu      sync.Mutex
	entries compact.Map[client.ObjectKey, *entry]
	swept   time.Time
}

type entry struct {
	sync.Mutex
	notes
	uid     types.UID
	leaving bool // the object is being deleted
	users   int
	used    time.Time
}

// borrow returns the notes on the object of that name, which is nil if there is none. If they were on an object that
// has gone, they begin anew, and departed is called with the old ones.
func (m *memory) borrow(
	key client.ObjectKey, obj client.Object, departed func(types.UID, *notes),
) (_ *notes, giveBack func()) {
	m.mu.Lock()
	e := m.entries.Get(key)
	if e == nil {
		e = &entry{}
		m.entries.Set(key, e)
	}
	e.users++
	m.mu.Unlock()

	e.Lock()
	var uid types.UID
	if obj != nil {
		uid, e.leaving = obj.GetUID(), object.Terminating(obj)
	}
	if e.uid != uid {
		departed(e.uid, &e.notes)
		e.uid, e.notes = uid, notes{}
	}
	return &e.notes, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		defer e.Unlock()
		e.used = time.Now()
		if e.users--; e.users == 0 && e.notes == (notes{}) {
			m.entries.Delete(key)
		}
		m.sweep()
	}
}

func (m *memory) sweep() {
	if time.Since(m.swept) < time.Hour {
		return
	}
	m.swept = time.Now()
	for key, e := range m.entries.All() {
		if e.users > 0 || time.Since(e.used) <= forgetAfter {
			continue
		}
		if e.notes = (notes{known: e.known}); e.known == nil || e.leaving || m.entries.Len() > maxIdle {
			m.entries.Delete(key)
		}
	}
}
