package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// ErrRetiring is the error for Retiring without ObserveOnly.
var ErrRetiring = errors.New("the option Retiring needs ObserveOnly (if you have finished observing, delete the watch)")

// siblingPatience is how long a reconcile waits for the other watches of a retiring watch's kind.
const siblingPatience = time.Second

// unwanted is a reconcile that the rules would have prevented.
type unwanted struct {
	first   sync.Once
	excused bool
	changed atomic.Pointer[string] // the kind of the first write that changed something
	read    sync.Map               // schema.GroupKind to true
}

// progress is the highest version that a watch has handled. A retiring watch advances it before its handler runs.
type progress struct{ version atomic.Pointer[string] }

func (p *progress) advance(obj client.Object) {
	for version := obj.GetResourceVersion(); ; {
		old := p.version.Load()
		if old != nil && object.OrderOf(version, *old) == object.Older || p.version.CompareAndSwap(old, &version) {
			return
		}
	}
}

func (p *progress) behind(version *string) bool {
	return version != nil && object.OrderOf(ptr.Deref(p.version.Load(), "1"), *version) == object.Older
}

// awaitSiblings waits until the other watches of a retiring watch's kind have handled the same events. Each watch has
// its own goroutine.
func (r *run) awaitSiblings() {
	ctx, cancel := context.WithTimeout(r.Context, siblingPatience)
	defer cancel()
	watches := r.controller.watching()
	for _, retiring := range watches {
		version := retiring.progress.version.Load()
		for _, w := range watches {
			if retiring.Retiring && w.Kind.GroupKind() == retiring.Kind.GroupKind() && w.cluster == retiring.cluster {
				_ = wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) {
					return !w.progress.behind(version), nil
				})
			}
		}
	}
}

// isUnexcused is called before a write of an unwanted reconcile, and reports whether that write can show a miss.
func (r *run) isUnexcused() bool {
	u := r.unwanted
	// The cache is ahead of its handlers, so this write may be a response to an event that the rules do pass. Only the
	// first write is checked, because a later event may have been caused by that write.
	u.first.Do(func() {
		r.awaitSiblings()
		u.excused = r.controller.journal.Wanted(r.request)
	})
	return !u.excused
}

func (r *run) noteRead(read intercept.Read) {
	if r.unwanted == nil {
		return
	}
	if kind, ok := read.Kind(r.controller.cluster.GetScheme()); ok {
		r.unwanted.read.Store(kind.GroupKind(), true)
	}
}

// unwatchedKinds returns the kinds that the reconcile read but the controller does not watch. Retiring watches do not
// count.
func (r *run) unwatchedKinds() []string {
	c, watched := r.controller, sets.New[schema.GroupKind]()
	c.mu.Lock()
	watched.Insert(c.rawKinds...)
	watches := slices.Concat(c.declared, c.watching())
	c.mu.Unlock()
	for _, w := range watches {
		if !w.Retiring {
			watched.Insert(w.Kind.GroupKind())
		}
	}
	var kinds []string
	for kind := range r.unwanted.read.Range {
		if kind := kind.(schema.GroupKind); !watched.Has(kind) {
			kinds = append(kinds, kind.String())
		}
	}
	slices.Sort(kinds)
	return kinds
}

// reportMiss is called after an unwanted reconcile that changed something.
func (r *run) reportMiss() {
	unwatched := r.unwatchedKinds()
	for _, place := range r.journal.Missed(unwatched) {
		text := "Warning: the rules would miss a wake. They would drop this change, but the reconcile that it caused had " +
			"work to do."
		details := []any{
			"watch", place.Watch, "path", place.Path, "request", r.request.NamespacedName, "wrote", *r.unwanted.changed.Load(),
		}
		if len(unwatched) > 0 {
			text += " It also read kinds that the controller does not watch, and a change to those may be the real cause."
			details = append(details, "unwatchedKinds", unwatched)
		}
		r.controller.log.Info(text+" This is logged once for each watch and path", details...)
	}
}
