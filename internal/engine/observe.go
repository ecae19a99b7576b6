package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// trial is a reconcile that the rules would have prevented.
type trial struct {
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

func (r *run) tryWrite(w *intercept.Write) func(intercept.Reply) {
	t, c := r.trial, r.controller
	// The cache is ahead of its handlers, so this write may be a response to an event that the rules do pass. Only the
	// first write is checked, because a later event may have been caused by that write.
	t.first.Do(func() {
		r.awaitSiblings()
		t.excused = c.journal.Wanted(r.request)
	})
	if t.excused || t.changed.Load() != nil {
		return func(intercept.Reply) {}
	}
	var live client.Reader
	if w.Host == c.cluster.GetConfig().Host {
		live = c.cluster.GetAPIReader()
	}
	changed := readEffect(r.Context, live, w)
	return func(reply intercept.Reply) {
		if changed(reply) {
			t.changed.CompareAndSwap(nil, &w.Kind.Kind)
		}
	}
}

func (r *run) noteRead(read intercept.Read) {
	if r.trial == nil {
		return
	}
	if kind, ok := read.Kind(r.controller.cluster.GetScheme()); ok {
		r.trial.read.Store(kind.GroupKind(), true)
	}
}

// unwatchedKinds returns the kinds that the trial read but the controller does not watch. Retiring watches do not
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
	for kind := range r.trial.read.Range {
		if kind := kind.(schema.GroupKind); !watched.Has(kind) {
			kinds = append(kinds, kind.String())
		}
	}
	slices.Sort(kinds)
	return kinds
}

// reportMiss is called after a trial that changed something.
func (r *run) reportMiss() {
	unwatched := r.unwatchedKinds()
	for _, place := range r.journal.Missed(unwatched) {
		text := "Warning: the rules would miss a wake. They would drop this change, but the reconcile that it caused had " +
			"work to do."
		details := []any{
			"watch", place.Watch, "path", place.Path, "request", r.request.NamespacedName, "wrote", *r.trial.changed.Load(),
		}
		if len(unwatched) > 0 {
			text += " It also read kinds that the controller does not watch, and a change to those may be the real cause."
			details = append(details, "unwatchedKinds", unwatched)
		}
		r.controller.log.Info(text+" This is logged once for each watch and path", details...)
	}
}

// readEffect finds out whether a write changes more than noise, by reading the object before and after it. Call it
// before the write, and call the returned function after the write. For a write to another cluster, live is nil.
func readEffect(ctx context.Context, live client.Reader, w *intercept.Write) (changed func(intercept.Reply) bool) {
	// Without the object, only the versions can be compared.
	newVersion := func(r intercept.Reply) bool {
		return r.Err == nil && (w.Verb == intercept.Delete || r.Version != w.Version)
	}
	if w.Verb == intercept.Create || live == nil {
		return newVersion
	}
	read := func() (*unstructured.Unstructured, error) {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(w.Kind)
		return obj, live.Get(ctx, w.Key, obj)
	}
	before, err := read()
	if err != nil {
		return newVersion
	}
	patch := patchOf(w)
	return func(r intercept.Reply) bool {
		if r.Err != nil || w.Verb != intercept.Delete && r.Version == before.GetResourceVersion() {
			return false
		}
		after, err := read()
		if err != nil {
			return apierrors.IsNotFound(err) || newVersion(r)
		}
		return object.EffectOf(before, after, patch).Changed()
	}
}
