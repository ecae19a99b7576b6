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

// ErrRetiring is the mistake of Retiring with no ObserveOnly.
var ErrRetiring = errors.New("the option Retiring needs ObserveOnly (if you have finished observing, delete the watch)")

// siblingPatience is how long a reconcile waits for the other watches of a retiring watch's kind.
const siblingPatience = time.Second

// trial is a run that the rules would have dropped.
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

// awaitSiblings lets the watch that replaces a retiring one handle the same events. Each has a goroutine of its own.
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
	// The cache is ahead of its handlers, so this may be the work of an event that does pass. After the first
	// write, such an event may as well come from that write.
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

// unwatchedKinds returns what the trial read and the controller would not hear of, its retiring watches aside.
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
		text := "Warning: the rules would miss a wake. They would drop this change, and the reconcile that it caused " +
			"had work to do."
		details := []any{
			"watch", place.Watch, "path", place.Path, "request", r.request.NamespacedName, "wrote", *r.trial.changed.Load(),
		}
		if len(unwatched) > 0 {
			text += " It also read kinds that the controller does not watch, and a change of those may be the real cause."
			details = append(details, "unwatchedKinds", unwatched)
		}
		r.controller.log.Info(text+" Logged once for the watch and path", details...)
	}
}

// readEffect finds out whether a write changes more than noise. Call it before the write, and what it returns after.
// It reads the object before and after; live is nil for a write to another cluster.
func readEffect(ctx context.Context, live client.Reader, w *intercept.Write) (changed func(intercept.Reply) bool) {
	// This is all that can be said without the object.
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
