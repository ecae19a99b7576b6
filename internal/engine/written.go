package engine

import (
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/postpone"
)

// rememberedReplies limits how many objects that no cache holds have their last resourceVersion remembered.
const rememberedReplies = 1024

// outcome is what a write leaves for the caches to show.
type outcome int

const (
	stored     outcome = iota // the object now has the reply's version
	deleted                   // the object is gone or terminating
	conflicted                // someone else had moved the object past the write's version
	unanswered                // the write may have taken effect, or may still do so
	noEffect
)

// written is the one description of a write that was sent. Making it takes no API request.
type written struct {
	*intercept.Write
	writer postpone.Writer
	// before is the object as it was cached when the write was sent, or nil. Watch is the watch that had it, or nil.
	before client.Object
	watch  *Watch
	// doomed has the objects that a DeleteAllOf selects, for each informer that holds them or is about to.
	doomed map[*intercept.Informer][]client.Object

	// The rest is set once the write has returned.
	reply   intercept.Reply
	outcome outcome
	result  journal.WriteResult
	removal removal // set if the outcome is deleted

	// These are worked out when they are first needed.
	converted client.Object // the reply, in the Go type of before
	effect    *object.Effect
}

// describe begins the description of a write, before it is sent.
func (c *Controller) describe(sent *intercept.Write, writer postpone.Writer) *written {
	w := &written{Write: sent, writer: writer}
	c.findBefore(w, sent.Key)
	if sent.All != nil {
		w.doomed = map[*intercept.Informer][]client.Object{}
		for _, informer := range c.informersOf(sent) {
			w.doomed[informer] = append(informer.PeekAll(sent.All), c.waits.uncached(informer, sent.All)...)
		}
	}
	return w
}

// findBefore prefers a watch to another informer, and a whole object to its metadata.
func (c *Controller) findBefore(w *written, key client.ObjectKey) {
	better := func(obj client.Object) bool { return obj != nil && (w.before == nil || !object.IsMetadata(obj)) }
	for _, watch := range c.watchesOf(w.Write) {
		if w.before == nil || object.IsMetadata(w.before) {
			if obj := watch.peek(watch.keyOf(key)); better(obj) {
				w.before, w.watch = obj, watch
			}
		}
	}
	for _, informer := range c.informersOf(w.Write) {
		if w.before == nil || object.IsMetadata(w.before) {
			if obj := informer.Peek(key); better(obj) {
				w.before, w.watch = obj, nil
			}
		}
	}
}

// complete adds the reply to the description.
func (c *Controller) complete(w *written, reply intercept.Reply) {
	w.reply = reply
	if w.before != nil { // A client ignores the namespace of a cluster-scoped object.
		w.reply.Key = client.ObjectKeyFromObject(w.before)
	}
	if w.Key.Namespace == "" && reply.Key.Namespace != "" && w.Verb != intercept.Create {
		c.findBefore(w, reply.Key) // A namespaced client has filled in the namespace.
	}
	switch err := reply.Err; {
	case apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		w.outcome, w.result = conflicted, journal.Conflict
	case w.Refused(err):
		w.outcome, w.result = noEffect, journal.Refused
	case reply.Rejected():
		w.outcome, w.result = noEffect, journal.Failed
	case err != nil:
		w.outcome, w.result = unanswered, journal.Failed
	case w.Verb == intercept.Delete || w.All != nil:
		w.outcome, w.result, w.removal = deleted, journal.Changed, removal{grace: w.Grace}
		if w.deletesNothing() {
			w.result = journal.Unchanged
		}
	case w.Verb == intercept.Act:
		w.outcome, w.result = noEffect, journal.Changed
	case reply.Version == "":
		w.outcome, w.result = unanswered, journal.Changed
	case lostLastFinalizer(w.before, reply.Object):
		w.outcome, w.result, w.removal = deleted, journal.Changed, removal{lastFinalizer: true}
	case w.Verb == intercept.Create:
		w.outcome, w.result = stored, journal.Changed
	case reply.Version == w.Version:
		w.outcome, w.result = noEffect, journal.Unchanged
	case reply.Version == c.versionBefore(w): // Another informer may still lack that version.
		w.outcome, w.result = stored, journal.Unchanged
	default:
		w.outcome, w.result = stored, journal.Changed
	}
}

func (w *written) deletesNothing() bool {
	if w.All == nil {
		return w.before != nil && w.removal.shownBy(w.before)
	}
	for informer, objects := range w.doomed {
		if informer.Delivering() && informer.HoldsAll(w.All.Namespace) && w.All.FieldSelector == nil &&
			!slices.ContainsFunc(objects, func(obj client.Object) bool { return !w.removal.shownBy(obj) }) {
			return true
		}
	}
	return false
}

// versionBefore falls back on the object's last reply, since an apply sends no version.
func (c *Controller) versionBefore(w *written) string {
	if w.before != nil {
		return w.before.GetResourceVersion()
	}
	type identity struct {
		host string
		kind schema.GroupKind
		key  client.ObjectKey
	}
	id := identity{w.Host, w.Kind.GroupKind(), w.reply.Key}
	last, _ := c.replies.Get(id)
	c.replies.Add(id, w.reply.Version)
	version, _ := last.(string)
	return version
}

// storesState is false for a write that no later reconcile can read, such as an Event or a request for a token.
func storesState(sent *intercept.Write) bool {
	return !sent.DryRun && sent.Subresource != "token" && !object.StoresNoState(sent.Kind.GroupKind())
}

// isWork reports whether the write may have changed more than noise and restamps.
func (r *run) isWork(w *written) bool {
	if w.result == journal.Unchanged || w.reply.Rejected() || !storesState(w.Write) {
		return false
	}
	if _, _, known := w.versions(); !known {
		return true
	}
	effect := r.effectOf(w)
	return effect.Whole || slices.ContainsFunc(effect.Changes, r.beyondRestamp) && (w.writer != postpone.Claimed ||
		w.watch == nil || !r.controller.postponer.Background(r.request, w.watch.factsOf(w.before, effect.Changes)))
}

func (r *run) beyondRestamp(c compare.Change) bool { return !c.Restamps(r.journal.Began) }

// effectOf is for a write whose versions are known. It can take as long as a comparison of the whole object.
func (r *run) effectOf(w *written) *object.Effect {
	if w.effect != nil {
		return w.effect
	}
	before, after, _ := w.versions()
	effect := object.EffectOf(before, after, object.Patch{})
	// A patch that lists its fields is not credited with another writer's changes. Parsing it can cost half as much as
	// sending it, so that is left out if its text shows enough.
	evident := func(c compare.Change) bool {
		return w.writer == postpone.Own && r.beyondRestamp(c) && w.Body.Mentions(c.Path)
	}
	if w.Verb == intercept.Patch && w.PatchType != types.JSONPatchType && !effect.Whole &&
		slices.ContainsFunc(effect.Changes, r.beyondRestamp) && !slices.ContainsFunc(effect.Changes, evident) {
		effect = effect.Within(object.Patch{Type: w.PatchType, Body: w.Body.Fields()}, after)
	}
	w.effect = &effect
	return w.effect
}

// versions returns the whole object before and after the write, in one Go type. It returns false if those are unknown.
func (w *written) versions() (before, after client.Object, known bool) {
	before, after = w.before, w.reply.Object
	if w.outcome != stored && w.result != journal.Unchanged || w.Verb != intercept.Update && w.Verb != intercept.Patch ||
		w.SeparateBody || before == nil || object.IsMetadata(before) || object.IsMetadata(after) {
		return nil, nil, false
	}
	if reflect.TypeOf(before) == reflect.TypeOf(after) {
		return before, after, true
	}
	if w.converted == nil { // A Go type and the server write empty values differently.
		converted := object.Empty(before)
		var err error
		if loose, ok := after.(runtime.Unstructured); ok {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(loose.UnstructuredContent(), converted)
		} else {
			err = object.Convert(after, converted)
		}
		if err != nil {
			return nil, nil, false
		}
		w.converted = converted
	}
	return before, w.converted, true
}
