package intercept

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/object"
)

// LateWindow is how long a write that got no answer may still take effect.
const LateWindow = 2 * time.Minute

// Traffic follows all writes through one client, from any controller or context, once Follow has been called. A write
// can be skipped only if none of those may have changed its object.
type Traffic struct {
	following atomic.Bool
	listeners registry[trafficListener]
	claimants registry[Claim]

	mu         sync.Mutex
	inFlight   []*Write
	unanswered compact.Map[target, time.Time]
	swept      time.Time
	// replied has a hash of the latest replies. One that is overwritten early makes its event count as another writer's.
	replied [4096]uint64
}

// target identifies the object of a write. It has no namespace if a namespaced client is still to fill that in. A
// target without a name means all objects of the kind.
type target struct {
	kind schema.GroupKind
	key  client.ObjectKey
}

func (w *Write) target() target { return target{w.Kind.GroupKind(), w.Key} }

func (t target) overlaps(other target) bool {
	same := func(a, b string) bool { return a == b || a == "" || b == "" }
	return t.kind == other.kind && same(t.key.Name, other.key.Name) && same(t.key.Namespace, other.key.Namespace)
}

type trafficListener struct {
	kind  schema.GroupKind
	wrote func(key client.ObjectKey, version string)
}

// These stand in place of a version, for what a write has shown of its object.
const (
	Present = "present"
	Absent  = "absent"
	// Unknown stands for a write that may have changed its object in any way.
	Unknown = "unknown"
)

// TrafficOf returns nil unless the cluster's client is instrumented.
func TrafficOf(c cluster.Cluster) *Traffic {
	if observed, ok := c.GetClient().(*observedClient); ok {
		return &observed.traffic
	}
	return nil
}

// Follow starts following writes. The receiver may be nil.
func (t *Traffic) Follow() {
	if t != nil {
		t.following.Store(true)
	}
}

// Claim is called before a write that has no reconcile's context. It returns those who want to follow it.
type Claim func(*Write) []Follower

// Offer calls claim for each such write, for as long as ctx lasts.
func (t *Traffic) Offer(ctx context.Context, claim Claim) { t.claimants.add(ctx, &claim) }

// Made reports whether a write through this client may have made this version of an object. The receiver may be nil.
func (t *Traffic) Made(kind schema.GroupKind, key client.ObjectKey, version string) bool {
	if t == nil {
		return false
	}
	written := target{kind, key}
	hash := written.hash(version)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.replied[hash%uint64(len(t.replied))] == hash ||
		slices.ContainsFunc(t.inFlight, func(w *Write) bool { return w.target().overlaps(written) })
}

var seed = maphash.MakeSeed()

func (t target) hash(version string) uint64 {
	return maphash.Comparable(seed, [...]string{t.kind.Group, t.kind.Kind, t.key.Name, version})
}

// Listen calls wrote after each write to the kind, for as long as ctx lasts. A key with no name stands for all objects.
func (t *Traffic) Listen(ctx context.Context, kind schema.GroupKind, wrote func(key client.ObjectKey, version string)) {
	t.listeners.add(ctx, &trafficListener{kind, wrote})
}

// Quiet reports whether no other write to w's object is in flight or may still take effect. Call it before sending w.
func (t *Traffic) Quiet(w *Write) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.answered(w) &&
		!slices.ContainsFunc(t.inFlight, func(other *Write) bool { return other.target().overlaps(w.target()) })
}

func (t *Traffic) answered(w *Write) bool {
	if t.unanswered.Len() == 0 {
		return true
	}
	return !slices.ContainsFunc([]client.ObjectKey{w.Key, {Name: w.Key.Name}, {}}, func(key client.ObjectKey) bool {
		return time.Since(t.unanswered.Get(target{w.Kind.GroupKind(), key})) <= LateWindow
	})
}

// Alone reports whether every write to the object that ended while w was in flight returned this version too.
func (t *Traffic) Alone(w *Write, version string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.answered(w) && (w.overlapped == "" || w.overlapped == version)
}

// follows reports whether a write is followed. It excludes creates with a generated name, which is not known yet.
func (t *Traffic) follows(w *Write) bool {
	return t.following.Load() && !w.DryRun && w.GenerateName == ""
}

func (t *Traffic) begin(w *Write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight = append(t.inFlight, w)
}

// end notifies the listeners while the write still counts as in flight, so that no write is skipped in between.
func (t *Traffic) end(w *Write, reply Reply) {
	version := reply.Version
	switch {
	case w.Refused(reply.Err) && w.Verb == Create:
		version = Present
	case w.Refused(reply.Err):
		version = Absent
	case reply.Err != nil || w.Verb != Update && w.Verb != Patch || version == "" || object.Terminating(reply.Object):
		version = Unknown
	}
	t.noteEnd(w, reply, version)
	for _, l := range t.listeners.all() {
		if l.kind == w.Kind.GroupKind() {
			l.wrote(reply.Key, version)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight = slices.DeleteFunc(t.inFlight, func(other *Write) bool { return other == w })
}

func (t *Traffic) noteEnd(w *Write, reply Reply, version string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, other := range t.inFlight {
		if other != w && other.target().overlaps(w.target()) {
			if other.overlapped != "" && other.overlapped != version {
				other.overlapped = Unknown
			} else {
				other.overlapped = version
			}
		}
	}
	if reply.Err != nil && !reply.Rejected() {
		t.sweep()
		t.unanswered.Set(w.target(), time.Now())
	}
	if reply.Version != w.Version {
		hash := w.target().hash(reply.Version)
		t.replied[hash%uint64(len(t.replied))] = hash
	}
}

// sweep forgets the unanswered writes that can no longer take effect.
func (t *Traffic) sweep() {
	if time.Since(t.swept) < LateWindow {
		return
	}
	t.swept = time.Now()
	for old, at := range t.unanswered.All() {
		if time.Since(at) > LateWindow {
			t.unanswered.Delete(old)
		}
	}
}
