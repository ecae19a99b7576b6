package diagnosis

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// These are numbers of reconciles in a row.
const (
	notStoredRow = 3
	refusedRow   = 10
	loopRow      = 100 // as in package postpone
	// echoRow is how many restamps must have followed the request's own event, unless each is certain to cause the next.
	echoRow = 3
)

// maxSigns is how many new signs of each reason one reconcile can leave.
const maxSigns = 8

// sign is what one reconcile has done, which is a problem if each does it.
type sign struct {
	reason Reason
	Object
	path string
}

// row counts the reconciles in a row that have left a sign.
type row struct {
	sign
	length int
	verb   string // of a refused write

	// The rest is for a Loop.
	selfWoken int // only the request's own writes woke so many of them
	echoes    int // and so many of those did no more than restamp
	restamp   restamp
}

// restamp describes the latest change of a row's path. It is zero if that was more than a restamp.
type restamp struct {
	form     compare.Form
	elements uint32
	certain  bool // the next reconcile would write another value, however soon it runs
}

// Run is the Detector's part of one reconcile. The Detector's lock guards it.
type Run struct {
	Request client.ObjectKey
	Began   time.Time

	earlier []row
	suspect bool // the previous reconcile sent something that was not stored
	ended   bool
	signs   []row
	lookups []Object
}

// Begin is called before the reconciler.
func (d *Detector) Begin(r *Run) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.missing.forget(r.Request)
	r.earlier = d.rows.get(r.Request)
	r.suspect = slices.ContainsFunc(r.earlier, func(old row) bool { return old.reason == NotStored })
}

func (r *Run) leave(s row) {
	same := 0
	for _, other := range r.signs {
		if other.sign == s.sign {
			return
		} else if other.reason == s.reason {
			same++
		}
	}
	// Writes may come in another order each time, so a row that has begun goes on.
	continues := slices.ContainsFunc(r.earlier, func(old row) bool { return old.sign == s.sign })
	if (same < maxSigns || continues && same < 4*maxSigns) && !r.ended {
		r.signs = append(r.signs, s)
	}
}

// Refused is called for a create of what exists, or a delete of what does not.
func (d *Detector) Refused(r *Run, obj Object, verb string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r.leave(row{sign: sign{reason: Refused, Object: obj}, verb: verb})
}

// Ending is how a reconcile came about, and how it ended.
type Ending struct {
	// ByOwnWrite reports whether an event from the request's own write to that kind was a cause.
	ByOwnWrite func(schema.GroupKind) bool
	// ByOthers is true if anything was a cause but such events and the request's own requeue.
	ByOthers, ByTimer bool
	Worked            bool
	// CutShort is true if it failed or met a conflict, so that it may not have reached its writes.
	CutShort bool
	// Requeue is true if it asked to be called again, after a time or by an error.
	Requeue bool
}

// End is called after the reconciler.
func (d *Detector) End(r *Run, e Ending) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.ended = true; !e.Requeue {
		d.missing.await(r.Request, r.lookups)
	}
	earlier := d.rows.get(r.Request)
	var rows []row
	for _, now := range r.signs {
		var before row
		if i := slices.IndexFunc(earlier, func(old row) bool { return old.sign == now.sign }); i >= 0 {
			before = earlier[i]
		}
		now.length = before.length + 1
		found := now.reason == NotStored && now.length >= notStoredRow || now.reason == Refused && now.length >= refusedRow
		if now.reason == Loop {
			if found = now.extendLoop(before, e, time.Since(r.Began)); now.selfWoken == 0 && !now.restamp.certain {
				continue
			}
		}
		if rows = append(rows, now); found {
			d.raiseRow(r.Request, now)
		}
	}
	switch {
	case len(rows) > 0:
		d.rows.put(r.Request, rows)
	case earlier != nil && !e.CutShort:
		d.rows.Delete(r.Request)
	}
}

func (d *Detector) raiseRow(request client.ObjectKey, r row) {
	d.raise(Diagnosis{
		Reason: r.reason, Request: request, Kind: r.Kind, Name: r.Key.Name, Path: r.path, Verb: r.verb, Count: r.length,
	})
}

// extendLoop continues the row of a changed path, and reports whether that is a loop.
func (r *row) extendLoop(before row, e Ending, took time.Duration) bool {
	woken := !e.ByOthers && e.ByOwnWrite(r.Kind)
	if r.selfWoken = before.selfWoken; woken {
		r.selfWoken++
	}
	// A message can hold progress, unless the reconciler goes on by a requeue anyway.
	needless := r.restamp.form != compare.Value && !e.Worked && (r.restamp.form != compare.Message || e.Requeue)
	r.restamp.certain = needless && !e.ByTimer && r.restamp.form == compare.Stamp &&
		(r.restamp.certain || took >= time.Second)
	// A reconciler that does one chore at a time, and records the time of each, is still making progress.
	again := needless && r.restamp.elements&^before.restamp.elements == 0
	if again {
		if r.echoes = before.echoes; woken && !e.ByTimer {
			r.echoes++
		}
	}
	return woken && (again && (r.echoes >= echoRow || r.restamp.certain && before.restamp.certain) ||
		r.length >= loopRow && 2*r.selfWoken >= loopRow)
}

// Damped is called when pacing slows a request down. If its own writes have used up much of its burst, there is no need
// to wait for a longer row.
func (d *Detector) Damped(request client.ObjectKey, burst int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.rows.get(request) {
		if r.reason == Loop && r.selfWoken >= max(burst/2, echoRow) {
			d.raiseRow(request, r)
		}
	}
}

// DampedBlindly is Damped for a controller that cannot see its writes. It blames the update that came last.
func (d *Detector) DampedBlindly(found Diagnosis) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found.Reason = Loop
	d.raise(found)
}
