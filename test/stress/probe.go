package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a reconcile may take to come before it counts as missed.
const patience = time.Minute

// probe counts one controller's reconciles. Between waits it keeps nothing that could pass for the operator's heap.
type probe struct {
	reconciles atomic.Int64

	mu      sync.Mutex
	current *wait
}

// wait is for some objects to be reconciled with a mark in sight. An empty mark is always in sight.
type wait struct {
	mark      string
	since     time.Time
	missing   map[int]bool
	latencies []time.Duration
	done      chan struct{}
}

func (p *probe) ran(object int, began time.Time, marks ...string) {
	p.reconciles.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.current
	if w == nil || !w.missing[object] || w.mark != "" && !slices.Contains(marks, w.mark) {
		return
	}
	w.latencies = append(w.latencies, began.Sub(w.since))
	if delete(w.missing, object); len(w.missing) == 0 {
		close(w.done)
	}
}

// time calls act, and returns how long after that call each of count objects, from first on, began to reconcile.
func (p *probe) time(ctx context.Context, first, count int, mark string, act edit) ([]time.Duration, error) {
	w := &wait{mark: mark, missing: make(map[int]bool, count), done: make(chan struct{})}
	for i := range count {
		w.missing[first+i] = true
	}
	p.mu.Lock()
	p.current, w.since = w, time.Now()
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := act(ctx, mark)
	if err == nil {
		select {
		case <-w.done:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current = nil; err != nil {
		return nil, fmt.Errorf("%d of %d objects were not reconciled: %w", len(w.missing), count, err)
	}
	return w.latencies, nil
}

// traffic counts an operator's requests.
type traffic struct{ watches, others atomic.Int64 }

func (t *traffic) wrap(next http.RoundTripper) http.RoundTripper { return counted{t, next} }

type counted struct {
	*traffic
	next http.RoundTripper
}

func (c counted) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Get("watch") == "true" {
		c.watches.Add(1)
	} else {
		c.others.Add(1)
	}
	return c.next.RoundTrip(r)
}
