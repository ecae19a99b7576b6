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
	version string // at which its proofs hold
	proofs  []proof
	skips   []skip
}

// Times are kept as Unix nanoseconds, which take a third of the space.
type proof struct {
	call    Call
	expires int64
	fills   bool
}

type skip struct {
	request reconcile.Request
	version string
}

// Prove records that the call left the object at this version. Fills says that its caller was given the reply.
func (p *Proofs) Prove(key client.ObjectKey, version string, call Call, fills bool) {
	expires := time.Now().Add(lifetime - rand.N(lifetime/5)).UnixNano()
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.objects.Get(key)
	if r == nil {
		r = &record{}
		p.objects.Set(key, r)
	}
	r.proofs = slices.DeleteFunc(r.proofs, func(old proof) bool { return r.version != version || old.call == call })
	if len(r.proofs) == maxProofs {
		r.proofs = slices.Delete(r.proofs, 0, 1)
	}
	r.version, r.proofs = version, append(r.proofs, proof{call, expires, fills})
}

// Skip reports whether the call is known to change nothing at this version, and then notes that the request skips it.
func (p *Proofs) Skip(
	key client.ObjectKey, version string, call Call, request reconcile.Request,
) (skipped, fills bool) {
	now := time.Now().UnixNano()
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.objects.Get(key)
	if r == nil || r.version != version {
		return false, false
	}
	i := slices.IndexFunc(r.proofs, func(known proof) bool { return known.call == call && now < known.expires })
	if i < 0 {
		return false, false
	}
	if r.skips = slices.DeleteFunc(r.skips, func(s skip) bool { return s.request == request }); len(r.skips) == maxSkips {
		return false, false
	}
	r.skips = append(r.skips, skip{request, version})
	return true, r.proofs[i].fills
}

// Void drops the object's proofs, unless they are for this version. A key with no name stands for every object.
func (p *Proofs) Void(key client.ObjectKey, version string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if key.Name == "" {
		for _, r := range p.objects.All() {
			r.proofs = nil
		}
	} else if r := p.objects.Get(key); r != nil && r.version != version {
		r.proofs = nil
	}
}

// Misled returns the requests that skipped a write to an older version of the object, if the event matters, and forgets
// those skips. A watch can lag by any amount, so the event may show a change that happened before the skip.
func (p *Proofs) Misled(obj client.Object, deleted bool, matters func() bool) (requests []reconcile.Request) {
	key := client.ObjectKeyFromObject(obj)
	p.mu.Lock()
	r := p.objects.Get(key)
	skipped := r != nil && len(r.skips) > 0
	if deleted {
		p.objects.Delete(key)
	}
	p.mu.Unlock()
	if !skipped || !deleted && !matters() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	r.skips = slices.DeleteFunc(r.skips, func(s skip) bool {
		order := object.OrderOf(obj.GetResourceVersion(), s.version)
		misled := deleted || order == object.Newer || order == object.Unordered
		if misled {
			requests = append(requests, s.request)
		}
		return misled
	})
	return requests
}

// Sweep releases the proofs that have expired.
func (p *Proofs) Sweep() {
	now := time.Now().UnixNano()
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, r := range p.objects.All() {
		r.proofs = slices.DeleteFunc(r.proofs, func(old proof) bool { return now >= old.expires })
		if len(r.proofs)+len(r.skips) == 0 {
			p.objects.Delete(key)
		}
	}
}
