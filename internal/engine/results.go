package engine

import (
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// rememberedReplies limits how many objects of unwatched kinds have their last resourceVersion remembered.
const rememberedReplies = 1024

type writtenObject struct {
	host string
	kind schema.GroupKind
	key  client.ObjectKey
}

// cachedObject is an object as one watch shows it. Both fields are nil if no watch has it.
type cachedObject struct {
	watch  *Watch
	object client.Object
}

// cachedIn prefers a watch that shows more than the metadata.
func cachedIn(watches []*Watch, key client.ObjectKey) (found cachedObject) {
	for _, w := range watches {
		if found.object == nil || object.IsMetadata(found.object) {
			if obj := w.peek(w.keyOf(key)); obj != nil {
				found = cachedObject{w, obj}
			}
		}
	}
	return found
}

// judge counts a write by its result, and notes whether it was work. It sends no API request of its own.
func (r *run) judge(sent *intercept.Write, before cachedObject, claimed bool) (done func(intercept.Reply)) {
	c := r.controller
	if sent.Verb == intercept.Patch {
		_, _ = sent.Body() // The reply will overwrite the object from which a patch is made.
	}
	return func(reply intercept.Reply) {
		result := c.resultOf(sent, reply, before.object)
		if result == journal.Conflict {
			r.conflicted.Store(true)
		}
		if !claimed {
			c.journal.Wrote(sent.Kind.GroupKind(), result)
		}
		if r.worked.Load() || result == journal.Unchanged || reply.Refused() || object.StoresNoState(sent.Kind.GroupKind()) {
			return
		}
		effect := object.Effect{Whole: true}
		if result == journal.Changed {
			effect = effectOf(sent, before.object, reply.Object)
		}
		beyondRestamp := slices.ContainsFunc(effect.Changes, func(c compare.Change) bool {
			return !c.Restamps(r.journal.Began)
		})
		if effect.Whole || beyondRestamp &&
			(!claimed || !c.postponer.Background(r.request, before.watch.factsOf(before.object, effect.Changes))) {
			r.worked.Store(true)
		}
	}
}

// resultOf classifies a write using only resourceVersions. Before is the cached object, or nil.
func (c *Controller) resultOf(sent *intercept.Write, reply intercept.Reply, before client.Object) journal.WriteResult {
	var unchanged bool
	switch {
	case apierrors.IsConflict(reply.Err):
		return journal.Conflict
	case reply.Err != nil:
		return journal.Failed
	case sent.Verb == intercept.Delete:
		unchanged = before != nil && object.Terminating(before)
	case sent.Verb == intercept.Create, sent.Verb == intercept.Act, reply.Version == "", lostLastFinalizer(reply.Object):
	case before != nil:
		unchanged = reply.Version == sent.Version || reply.Version == before.GetResourceVersion()
	default: // An apply sends no version, so only its last reply can tell.
		written := writtenObject{sent.Host, sent.Kind.GroupKind(), reply.Key}
		last, _ := c.replies.Get(written)
		c.replies.Add(written, reply.Version)
		unchanged = reply.Version == sent.Version || reply.Version == last
	}
	if unchanged {
		return journal.Unchanged
	}
	return journal.Changed
}

// effectOf returns what a write has changed. If that is unknown, the effect is Whole.
func effectOf(sent *intercept.Write, before, after client.Object) object.Effect {
	if before == nil || object.IsMetadata(before) || object.IsMetadata(after) || sent.SeparateBody ||
		sent.Verb != intercept.Update && sent.Verb != intercept.Patch || lostLastFinalizer(after) {
		return object.Effect{Whole: true}
	}
	if reflect.TypeOf(before) != reflect.TypeOf(after) { // A Go type and the server write empty values differently.
		converted := object.Empty(before)
		if object.Convert(after, converted) != nil {
			return object.Effect{Whole: true}
		}
		after = converted
	}
	return object.EffectOf(before, after, patchOf(sent))
}

// patchOf returns the write as a patch. The patch has no body if the write may change fields that it does not list.
func patchOf(sent *intercept.Write) object.Patch {
	patch := object.Patch{Type: sent.PatchType}
	if sent.Verb == intercept.Patch && sent.PatchType != types.JSONPatchType {
		body, _ := sent.Body()
		patch.Body = parseBody(body)
	}
	return patch
}
