// Package noop remembers the writes that the API server has shown to change nothing, so that they need not be sent.
package noop

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

const (
	// lifetime is how long a proof is valid, minus up to a fifth. It expires so that a new webhook or default applies.
	lifetime = 10 * time.Minute

	// These limits are for one object. Past maxProofs, the oldest proof is dropped. Past maxSkips, writes are sent.
	maxProofs = 8
	maxSkips  = 256
)

// Call is a hash of all that a write sends. Bodies are not kept, since they may be Secrets.
type Call [16]byte

// Proofs records which calls are known to be no-ops, for the objects of one watch. The zero value is ready to use.
type Proofs struct {
	mu      sync.Mutex
	objects compact.Map[client.ObjectKey, *record]
}

type record struct {
	proofs []Proof
	skips  []skip
}

// Proof says that a call changes nothing while its object is in some state.
type Proof struct {
	Call Call
	// State is a resourceVersion, or else intercept.Present or intercept.Absent for a call that was refused.
	State   string
	Refusal error
	Fills   bool // its caller was given the reply

	expires int64 // in Unix nanoseconds, which take a third of the space
}

// Expires returns when the proof is no longer valid.
func (p Proof) Expires() time.Time { return time.Unix(0, p.expires) }

// skip is a write that a request has skipped. It expires with its proof, since the request is woken then.
type skip struct {
	request reconcile.Request
	state   string
	expires int64
}

func isVersion(state string) bool {
	return state != intercept.Present && state != intercept.Absent && state != intercept.Unknown && state != ""
}

// agree reports whether an object can be in both states.
func agree(a, b string) bool {
	return a == b || a == intercept.Present && isVersion(b) || b == intercept.Present && isVersion(a)
}

// Prove adds a proof. The server has just confirmed its state, so the request did not skip on a stale cache.
func (p *Proofs) Prove(key client.ObjectKey, proof Proof, request reconcile.Request) {
	proof.expires = time.Now().Add(lifetime - rand.N(lifetime/5)).UnixNano()
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.objects.Get(key)
	if r == nil {
		r = &record{}
		p.objects.Set(key, r)
	}
	r.proofs = slices.DeleteFunc(r.proofs, func(old Proof) bool {
		return !agree(old.State, proof.State) || old.Call == proof.Call
	})
	if len(r.proofs) == maxProofs {
		r.proofs = slices.Delete(r.proofs, 0, 1)
	}
	r.proofs = append(r.proofs, proof)
	r.skips = slices.DeleteFunc(r.skips, func(s skip) bool { return s.request == request && s.state == proof.State })
}

// Any reports whether some call is known to change nothing in this state.
func (p *Proofs) Any(key client.ObjectKey, state string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.objects.Get(key)
	return r != nil && slices.ContainsFunc(r.proofs, func(known Proof) bool { return known.State == state })
}

// Skip returns the proof that the call changes nothing in this state, and then notes that the request skips it.
func (p *Proofs) Skip(key client.ObjectKey, state string, call Call, request reconcile.Request) (Proof, bool) {
	now := time.Now().UnixNano()
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.objects.Get(key)
	if r == nil {
		return Proof{}, false
	}
	i := slices.IndexFunc(r.proofs, func(known Proof) bool {
		return known.Call == call && known.State == state && now < known.expires
	})
	if i < 0 {
		return Proof{}, false
	}
	r.skips = slices.DeleteFunc(r.skips, func(s skip) bool {
		return s.request == request && isVersion(s.state) == isVersion(state)
	})
	if len(r.skips) == maxSkips {
		return Proof{}, false
	}
	r.skips = append(r.skips, skip{request, state, r.proofs[i].expires})
	return r.proofs[i], true
}

// Void drops the object's proofs, unless they agree with this state. A key with no name stands for every object.
func (p *Proofs) Void(key client.ObjectKey, state string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if key.Name == "" {
		for _, r := range p.objects.All() {
			r.proofs = nil
		}
	} else if r := p.objects.Get(key); r != nil {
		r.proofs = slices.DeleteFunc(r.proofs, func(old Proof) bool { return !agree(old.State, state) })
	}
}

// Misled returns the requests that skipped a write in a state that this event ends, and forgets those skips. A watch
// can lag by any amount, so the event may show a change that happened before the skip.
func (p *Proofs) Misled(obj client.Object, deleted bool) (requests []reconcile.Request) {
	key := client.ObjectKeyFromObject(obj)
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.objects.Get(key)
	if r == nil {
		return nil
	}
	ends := func(state string) bool {
		switch order := object.OrderOf(obj.GetResourceVersion(), state); state {
		case intercept.Absent:
			return !deleted
		case intercept.Present:
			return deleted
		default:
			return deleted || order == object.Newer || order == object.Unordered
		}
	}
	r.proofs = slices.DeleteFunc(r.proofs, func(old Proof) bool { return ends(old.State) })
	r.skips = slices.DeleteFunc(r.skips, func(s skip) bool {
		if ends(s.state) {
			requests = append(requests, s.request)
		}
		return ends(s.state)
	})
	if len(r.proofs)+len(r.skips) == 0 {
		p.objects.Delete(key)
	}
	return requests
}

// Sweep releases what has expired.
func (p *Proofs) Sweep() {
	now := time.Now().UnixNano()
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, r := range p.objects.All() {
		r.proofs = slices.DeleteFunc(r.proofs, func(old Proof) bool { return now >= old.expires })
		r.skips = slices.DeleteFunc(r.skips, func(old skip) bool { return now >= old.expires })
		if len(r.proofs)+len(r.skips) == 0 {
			p.objects.Delete(key)
		}
	}
}
