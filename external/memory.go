package external

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/object"
)

// forgetAfter is for objects that go without a last call.
const forgetAfter = 24 * time.Hour

// notes are what this process knows of one object beyond its annotations. Losing them costs time, or a person's
// help, and never a second resource.
type notes struct {
	outcome *outcome // known, and not yet on the object
	failure *failure

	// absent has been out of sight since then, by this process's clock.
	absent sought
	since  time.Time

	repeatable string    // the attempt that nobody will withdraw any more
	repeated   time.Time // when the id of such an attempt became known; another replica may be repeating it

	reported string // the attempt that an event has named
	deleted  string // the id for which Delete has worked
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

// absentFor returns how long obj's resource has been out of sight, counting from the first call. The id is empty while
// only the attempt is known.
func (n *notes) absentFor(obj client.Object, id string) time.Duration {
	if what := (sought{recordOf(obj).attempt, id, object.Terminating(obj)}); n.absent != what {
		n.absent, n.since = what, time.Now()
	}
	return time.Since(n.since)
}

// resetAbsence is for when the resource has been seen, may have been created, or could not be looked for.
func (n *notes) resetAbsence() { n.absent, n.since = sought{}, time.Time{} }

// memory lends out each object's notes, to one caller at a time.
type memory struct {
	mu      sync.Mutex
	entries compact.Map[types.UID, *entry]
	swept   time.Time
}

type entry struct {
	sync.Mutex
	notes
	users int
	used  time.Time
}

func (m *memory) borrow(obj client.Object) (_ *notes, giveBack func()) {
	uid := obj.GetUID()
	m.mu.Lock()
	e := m.entries.Get(uid)
	if e == nil {
		e = &entry{}
		m.entries.Set(uid, e)
	}
	e.users++
	m.mu.Unlock()

	e.Lock()
	return &e.notes, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		defer e.Unlock()
		e.used = time.Now()
		if e.users--; e.users == 0 && e.notes == (notes{}) {
			m.entries.Delete(uid)
		}
		m.sweep()
	}
}

func (m *memory) sweep() {
	if time.Since(m.swept) < time.Hour {
		return
	}
	m.swept = time.Now()
	for uid, e := range m.entries.All() {
		if e.users == 0 && time.Since(e.used) > forgetAfter {
			m.entries.Delete(uid)
		}
	}
}
