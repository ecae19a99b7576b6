package settle

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
)

// Request is a key in one controller's queue.
type Request struct {
	queue *queue
	Key   client.ObjectKey
}

// Outcome is a run, and what its writes really changed.
type Outcome struct {
	Run
	Request Request
	Changes []effect.Change
}

type audit struct {
	judge    *effect.Judge
	running  map[*Run]*Outcome
	outcomes []*Outcome
	wrote    bool
}

// Audit has every write judged until end is called. The operator must have settled.
func (t *Tracker) Audit(judge *effect.Judge) (end func()) {
	t.update(func() { t.audit = &audit{judge: judge, running: map[*Run]*Outcome{}} })
	return func() { t.update(func() { t.audit = nil }) }
}

// Auditing reports whether an audit is under way. Pacing asks, and then neither damps nor debounces.
func (t *Tracker) Auditing() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.audit != nil
}

// Known returns every request that has ever run, in a steady order.
func (t *Tracker) Known() (requests []Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	byName := func(a, b reconcile.Request) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	for _, q := range t.queues {
		for _, req := range slices.SortedFunc(maps.Keys(q.known), byName) {
			requests = append(requests, Request{queue: q, Key: req.NamespacedName})
		}
	}
	return requests
}

// Force runs one request of a settled operator, and returns that run and all that followed from it.
func (t *Tracker) Force(ctx context.Context, request Request) ([]Outcome, error) {
	request.queue.Add(reconcile.Request{NamespacedName: request.Key})
	var wrote bool
	err := t.await(ctx, func() string {
		wrote = t.audit.wrote
		return t.busyReason()
	})
	if err == nil && wrote { // With no write there is no event to wait for.
		err = t.Settle(ctx)
	}
	return t.TakeOutcomes(), cmp.Or(err, ctx.Err())
}

// TakeOutcomes returns the audit's runs since the last call, in the order in which they began.
func (t *Tracker) TakeOutcomes() (outcomes []Outcome) {
	t.update(func() {
		for _, outcome := range t.audit.outcomes {
			outcomes = append(outcomes, *outcome)
		}
		t.audit.outcomes, t.audit.wrote = nil, false
	})
	return outcomes
}

func (a *audit) begin(q *queue, run *Run) {
	if a != nil {
		a.running[run] = &Outcome{Run: *run, Request: Request{queue: q, Key: run.Key}}
		a.outcomes = append(a.outcomes, a.running[run])
	}
}

func (a *audit) end(run *Run) {
	if a != nil && a.running[run] != nil {
		a.running[run].Run = *run
		delete(a.running, run)
	}
}

// sendWrite lays a write's changes to its run. One sent without a reconcile's context goes to whoever is running:
// requests are forced one at a time, so that is mostly one.
func (t *Tracker) sendWrite(run *Run, req *http.Request, next http.RoundTripper) (*http.Response, error) {
	var judge *effect.Judge
	var authors []*Outcome
	t.update(func() {
		if t.audit == nil {
			return
		}
		judge, t.audit.wrote = t.audit.judge, true
		for running, outcome := range t.audit.running {
			if run == nil || run == running {
				authors = append(authors, outcome)
			}
		}
	})
	if len(authors) == 0 {
		return next.RoundTrip(req)
	}
	resp, changes, err := judge.Send(req, next)
	t.update(func() {
		for _, author := range authors {
			for _, change := range changes {
				if run != nil || change.Kind.Kind != "Lease" { // Leader election renews its own in the background.
					author.Changes = append(author.Changes, change)
				}
			}
		}
	})
	return resp, err
}
