package enqueue

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/compact"
)

const (
	firstPause   = 10 * time.Millisecond
	longestPause = 30 * time.Second
	retryTimeout = time.Minute

	// maxForObject is how many failed events of one object a controller keeps, and maxGone how many it keeps of all
	// the objects that no longer exist.
	maxForObject = 8
	maxGone      = 1024
)

// owner identifies one of the controllers that share a handler.
type owner struct {
	controller *Controller
	queue      Queue // under another builder
}

func ownerOf(ctx context.Context, q Queue) owner {
	if c, known := controllerOf(ctx); known {
		return owner{controller: c}
	}
	if reflect.ValueOf(q).Comparable() {
		return owner{queue: q}
	}
	return owner{}
}

// failure is an event whose lookup has not succeeded yet.
type failure struct {
	owner   owner
	key     client.ObjectKey
	ctx     context.Context
	queue   Queue
	objects []client.Object

	// These are guarded by the lock of retries.
	cancel          func() // stops its timer
	gone, removed   bool
	standsForOthers bool // events were dropped to make room, so its success must wake every object
}

// retries holds one handler's failures, within the limits.
type retries struct {
	backoff workqueue.TypedRateLimiter[*failure]

	mu      sync.Mutex
	byOwner map[owner]*backlog
}

type backlog struct {
	byObject compact.Map[client.ObjectKey, []*failure] // the oldest first
	gone     []*failure
}

func newRetries() *retries {
	return &retries{
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[*failure](firstPause, longestPause),
		byOwner: map[owner]*backlog{},
	}
}

// add stores a failure. At the limit, it drops the object's second oldest event. It keeps the oldest, which shows the
// requests that the object affected at first.
func (r *retries) add(f *failure) {
	r.change(func() (dropped []*failure) {
		if r.byOwner[f.owner] == nil {
			r.byOwner[f.owner] = &backlog{}
		}
		b := r.byOwner[f.owner]
		kept := append(b.byObject.Get(f.key), f)
		if b.byObject.Set(f.key, kept); len(kept) <= maxForObject {
			return nil
		}
		f.standsForOthers = true
		return []*failure{kept[1]}
	})
}

// gone records that the object no longer exists. The cache size does not limit such failures, so maxGone does.
func (r *retries) gone(o owner, key client.ObjectKey) {
	r.change(func() (dropped []*failure) {
		b := r.byOwner[o]
		if b == nil {
			return nil
		}
		for _, f := range b.byObject.Get(key) {
			if !f.gone {
				f.gone, b.gone = true, append(b.gone, f)
			}
		}
		if len(b.gone) <= maxGone {
			return nil
		}
		b.gone[len(b.gone)-1].standsForOthers = true
		return slices.Clone(b.gone[:len(b.gone)-maxGone])
	})
}

// remove ends a failure, and reports whether other events were dropped to make room for it.
func (r *retries) remove(f *failure) (standsForOthers bool) {
	r.change(func() []*failure {
		standsForOthers = f.standsForOthers
		return []*failure{f}
	})
	return standsForOthers
}

// change calls apply under the lock, and drops the failures that it returns.
func (r *retries) change(apply func() (dropped []*failure)) {
	r.mu.Lock()
	dropped := apply()
	var cancels []func()
	for _, f := range dropped {
		if r.unlist(f); f.cancel != nil {
			cancels = append(cancels, f.cancel)
		}
	}
	r.mu.Unlock()
	for _, cancel := range cancels {
		cancel()
	}
	for _, f := range dropped {
		r.backoff.Forget(f)
	}
}

func (r *retries) unlist(f *failure) {
	if f.removed {
		return
	}
	f.removed = true
	b, isIt := r.byOwner[f.owner], func(other *failure) bool { return other == f }
	b.gone = slices.DeleteFunc(b.gone, isIt)
	if others := slices.DeleteFunc(b.byObject.Get(f.key), isIt); len(others) > 0 {
		b.byObject.Set(f.key, others)
	} else if b.byObject.Delete(f.key); b.byObject.Len() == 0 {
		delete(r.byOwner, f.owner)
	}
}

// next returns the backoff before the failure's next retry, and that retry's number.
func (r *retries) next(f *failure) (backoff time.Duration, count int) {
	return r.backoff.When(f), r.backoff.NumRequeues(f)
}

// schedule calls retry after the backoff, unless the failure is dropped first. Either way, it then calls done.
func (r *retries) schedule(f *failure, backoff time.Duration, done, retry func()) {
	r.change(func() (dropped []*failure) {
		if f.removed { // It was dropped during its last retry.
			f.cancel = done
			return []*failure{f}
		}
		timer := time.AfterFunc(backoff, func() {
			defer done()
			retry()
		})
		f.cancel = func() {
			if timer.Stop() {
				done()
			}
		}
		return nil
	})
}
