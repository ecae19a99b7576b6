package settle

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

// Outcome is a reconcile, and what its writes really did.
type Outcome struct {
	Run
	Request  Request
	Panicked bool
	Effects  []effect.Write

	began time.Time // or when the recording did
}

// Change mirrors envtest.Change.
type Change struct {
	Controller string
	Key        client.ObjectKey
	Kind       schema.GroupVersionKind
	Object     client.ObjectKey
	Path       string
}

// Changes returns what the reconcile changed, noise aside.
func (o Outcome) Changes() (changes []Change) {
	for _, w := range o.Effects {
		for _, path := range w.Paths {
			changes = append(changes, Change{o.Controller, o.Key, w.Kind, w.Key, path})
		}
	}
	return changes
}

// Recording says how to record.
type Recording struct {
	Judge *effect.Judge
	// Unpaced turns damping and debounce off, and holds every retry.
	Unpaced bool
	// Audit says that the edits come from an audit.
	Audit bool
	// OnRun is called as each reconcile begins, and OnWrite after each write of the operator or a stand-in. Either may be
	// nil. They are called under the tracker's lock.
	OnRun   func()
	OnWrite func(effect.Write)
}

type recording struct {
	Recording
	running  map[*Run]*Outcome
	outcomes []*Outcome
	seen     map[effect.Ref]*unstructured.Unstructured // as a write last left it
	stored   bool                                      // a write may have caused an event since the operator last settled

	slowest     Request
	slowestTook time.Duration
}

// Record notes each reconcile, also one that is running, and judges each write, until stop is called.
func (t *Tracker) Record(r Recording) (stop func()) {
	t.update(func() {
		t.recording = &recording{
			Recording: r, running: map[*Run]*Outcome{}, seen: map[effect.Ref]*unstructured.Unstructured{},
		}
		for run, q := range t.running {
			t.recording.begin(q, run)
		}
	})
	return func() { t.update(func() { t.recording = nil }) }
}

// Unpaced implements harness.Hooks.
func (t *Tracker) Unpaced() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unpaced()
}

// Auditing implements harness.Hooks.
func (t *Tracker) Auditing() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.recording != nil && t.recording.Audit
}

func (t *Tracker) unpaced() bool { return t.recording != nil && t.recording.Unpaced }

// TakeOutcomes returns the recorded reconciles since the last call, in the order in which they began.
func (t *Tracker) TakeOutcomes() (outcomes []Outcome) {
	t.update(func() {
		for _, outcome := range t.recording.outcomes {
			outcomes = append(outcomes, *outcome)
		}
		t.recording.outcomes = nil
	})
	return outcomes
}

func (r *recording) begin(q *queue, run *Run) {
	if r == nil || q.standIn {
		return
	}
	r.running[run] = &Outcome{Run: *run, Request: Request{queue: q, Key: run.Key}, began: time.Now()}
	if r.outcomes = append(r.outcomes, r.running[run]); r.OnRun != nil {
		r.OnRun()
	}
}

func (r *recording) end(run *Run, panicked bool) {
	if r != nil && r.running[run] != nil {
		r.running[run].Run, r.running[run].Panicked = *run, panicked
		r.noteTime(r.running[run])
		delete(r.running, run)
	}
}

func (r *recording) noteTime(o *Outcome) {
	if took := time.Since(o.began); took > r.slowestTook {
		r.slowest, r.slowestTook = o.Request, took
	}
}

// sendWrite credits a write's changes to its reconcile. A write that lacks a reconcile's context is credited to all
// that are running.
func (t *Tracker) sendWrite(run *Run, req *http.Request, next http.RoundTripper) (*http.Response, error) {
	var r *recording
	var authors []*Outcome
	t.update(func() {
		if resource, ok := effect.ResourceOf(req.URL.Path); ok {
			t.written.Insert(resource)
		}
		if r = t.recording; r == nil {
			return
		}
		for running, outcome := range r.running {
			if run == nil || run == running {
				authors = append(authors, outcome)
			}
		}
	})
	// Leader election renews its Lease in the background.
	if r == nil || run == nil && strings.Contains(req.URL.Path, "/coordination.k8s.io/") {
		return next.RoundTrip(req)
	}
	return t.judge(r, req, next, authors, false)
}

// sendStandInWrite judges the write only if someone keeps the state of the cluster, because that costs a read.
func (t *Tracker) sendStandInWrite(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	var r *recording
	t.update(func() {
		if r = t.recording; r != nil {
			r.stored = true
		}
	})
	if r == nil || r.OnWrite == nil {
		return next.RoundTrip(req)
	}
	return t.judge(r, req, next, nil, true)
}

func (t *Tracker) judge(
	r *recording, req *http.Request, next http.RoundTripper, authors []*Outcome, standIn bool,
) (*http.Response, error) {
	resp, writes, err := r.Judge.Send(req, next, func(ref effect.Ref) *unstructured.Unstructured {
		t.mu.Lock()
		defer t.mu.Unlock()
		return r.seen[ref]
	})
	t.update(func() {
		r.stored = r.stored || err != nil || resp.StatusCode >= http.StatusInternalServerError
		for _, w := range writes {
			w.StandIn = standIn
			if t.noteWrite(w); r.OnWrite != nil {
				r.OnWrite(w)
			}
			for _, author := range authors {
				author.Effects = append(author.Effects, w)
			}
		}
	})
	return resp, err
}

// NoteWrite tells the tracker of a write that did not go through the operator. That only makes settling faster.
func (t *Tracker) NoteWrite(w effect.Write) { t.update(func() { t.noteWrite(w) }) }

func (t *Tracker) noteWrite(w effect.Write) {
	if r := t.recording; r != nil {
		r.seen[w.Ref], r.stored = w.After, r.stored || w.Stored()
	}
	if !w.Stored() {
		return
	}
	cached := slices.ContainsFunc(t.informers, func(i *informer) bool { return i.kind == w.Kind.Kind })
	if w.After == nil {
		t.unnumbered = t.unnumbered || cached
		return
	}
	name, at := identify(w.After)
	if t.changeAt[at] = (change{w.Kind.GroupKind(), name}); cached {
		t.lastWrite = max(t.lastWrite, at)
	}
}

// SettleWrites is Settle for an operator that had settled, if every write since was recorded or noted.
func (t *Tracker) SettleWrites(ctx context.Context) error {
	var stored bool
	err := t.await(ctx, func() string {
		stored = t.recording.stored
		return t.busyReason()
	})
	if err == nil && stored { // Otherwise there is no event to wait for.
		err = t.Settle(ctx)
	}
	return cmp.Or(err, ctx.Err())
}
