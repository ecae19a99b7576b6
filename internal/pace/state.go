package pace

import (
	"math"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const sweepInterval = time.Minute

// state is what is remembered of one request. The zero value is not stored.
type state struct {
	// spentUntil is when the burst will be fully restored, on the pacer's clock. Each reconcile adds one MinInterval.
	spentUntil time.Duration
	reported   uint32 // a hash of the invalid annotations that were already reported
	waits      uint8
	conflicts  uint8
	warned     bool // of a hot loop
	deleted    bool // its object was deleted, and the last reconcile is still to come
}

func (p *Pacer) now() time.Duration { return time.Since(p.epoch) }

func (p *Pacer) update(request reconcile.Request, change func(*state)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scratch = p.states.Get(request)
	if change(&p.scratch); p.scratch == (state{}) {
		p.states.Delete(request)
		return
	}
	p.states.Set(request, p.scratch)
	if !p.sweeping {
		p.sweeping = true
		time.AfterFunc(sweepInterval, p.sweep)
	}
}

// sweep forgets bursts that are fully restored. This also frees requests for which no delete event arrives.
func (p *Pacer) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sweeping = false
	for request, s := range p.states.All() {
		switch {
		case s.spentUntil > p.now():
			p.sweeping = true
		case s.waits == 0 && s.conflicts == 0 && (s.deleted || s.reported == 0):
			p.states.Delete(request)
		}
	}
	if p.sweeping {
		time.AfterFunc(sweepInterval, p.sweep)
	}
}

// Deleted frees the request's state after its next reconcile.
func (p *Pacer) Deleted(request reconcile.Request) {
	p.update(request, func(s *state) { s.deleted = true })
}

func (p *Pacer) damps() bool { return p.Burst > 0 && p.MinInterval > 0 }

// spend counts one reconcile against the burst. The count stops at one past the burst, so that requeues cannot delay
// events for long.
func (p *Pacer) spend(s *state) {
	if p.damps() {
		now := p.now()
		s.spentUntil = now + min(max(s.spentUntil-now, 0)+times(1, p.MinInterval), times(p.Burst+1, p.MinInterval))
	}
}

// Delay returns how long to delay an event for the request. Began is true for the first delay of a hot loop.
func (p *Pacer) Delay(request reconcile.Request) (after time.Duration, began bool) {
	if p.damps() {
		p.mu.Lock()
		defer p.mu.Unlock()
		s := p.states.Get(request)
		if after = s.spentUntil - times(p.Burst-1, p.MinInterval) - p.now(); after > 0 && !s.warned {
			s.warned, began = true, true
			p.states.Set(request, s)
		}
	}
	return max(after, p.Debounce, 0), began
}

// times returns n times d, limited to a value far below overflow.
func times(n int, d time.Duration) time.Duration {
	return time.Duration(min(float64(n)*float64(d), math.MaxInt64/4))
}
