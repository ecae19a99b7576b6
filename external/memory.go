package external

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

const (
	// As upstream's backoff after errors.
	firstBackoff   = 5 * time.Millisecond
	longestBackoff = 1000 * time.Second
	// forgetAfter is for objects that go without a last call.
	forgetAfter = 24 * time.Hour
)

// notes are what this process knows of one object beyond its annotations. Losing them costs time, or a person's
// help, and never a second resource.
type notes struct {
	outcome *outcome // known, and not yet on the object
	failure *failure

	// absent is the attempt or the id that has been out of sight since then, by this process's clock.
	absent string
	since  time.Time

	reported string // the attempt that an event has named
	deleted  string // the id for which Delete has worked
}

// outcome has no id if nothing was created.
type outcome struct{ attempt, id string }

type failure struct {
	err     error
	object  client.Object // as it was afterwards
	backoff time.Duration
	at      time.Time
}

// absentFor returns how long what has been out of sight, counting from the first call for it.
func (n *notes) absentFor(what string) time.Duration {
	if n.absent != what {
		n.absent, n.since = what, time.Now()
	}
	return time.Since(n.since)
}

// sighted stops the count. So does a look that failed, which cannot tell that it was absent in between.
func (n *notes) sighted() { n.absent, n.since = "", time.Time{} }

func (n *notes) failed(obj client.Object, err error) {
	backoff := firstBackoff
	if n.failure != nil {
		backoff = min(2*n.failure.backoff, longestBackoff)
	}
	n.failure = &failure{err: err, object: obj.DeepCopyObject().(client.Object), backoff: backoff, at: time.Now()}
}

// causeOf returns the error in which an attempt ended, if this process saw it.
func (n *notes) causeOf(attempt string) error {
	if n.failure == nil || recordOf(n.failure.object).attempt != attempt {
		return nil
	}
	return n.failure.err
}

// holdsBack returns the last error of Create, within its backoff, unless a person has changed something since.
func (f *failure) holdsBack(obj client.Object) error {
	if f == nil {
		return nil
	}
	order, _ := resourceversion.CompareResourceVersion(obj.GetResourceVersion(), f.object.GetResourceVersion())
	edited := order > 0 && (compare.Content.Differs(f.object, obj) ||
		!obj.GetDeletionTimestamp().Equal(f.object.GetDeletionTimestamp()) ||
		recordOf(f.object).attempt != "" && recordOf(obj).attempt == "")
	if left := f.backoff - time.Since(f.at); left > 0 && !edited {
		return remembered{f.err, left}
	}
	return nil
}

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
