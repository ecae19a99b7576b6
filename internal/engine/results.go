package engine

import (
	"cmp"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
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

// judge counts a write by its result, and tells Adaptive whether it was work. It sends no API request of its own.
func (r *run) judge(sent *intercept.Write, watches []*Watch) (done func(intercept.Reply)) {
	c := r.controller
	var before client.Object
	for _, w := range watches {
		if before == nil || object.IsMetadata(before) {
			before = cmp.Or(w.peek(w.keyOf(sent.Key)), before)
		}
	}
	learning := c.repeats != nil && !r.worked.Load() && !object.StoresNoState(sent.Kind.GroupKind())
	var patch object.Patch
	if learning && before != nil {
		patch = patchOf(sent)
	}
	return func(reply intercept.Reply) {
		result := c.resultOf(sent, reply, before)
		c.journal.Wrote(sent.Kind.GroupKind(), result)
		switch {
		case !learning, result == journal.Unchanged, reply.Refused():
		case result == journal.Changed && changedOnlyNoise(sent, patch, before, reply.Object):
			r.wroteNoise.Store(true)
		default:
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

// changedOnlyNoise reports whether a write changed only noise. It returns false if that is unknown.
func changedOnlyNoise(sent *intercept.Write, patch object.Patch, before, after client.Object) bool {
	if before == nil || object.IsMetadata(before) || object.IsMetadata(after) || sent.SeparateBody ||
		sent.Verb != intercept.Update && sent.Verb != intercept.Patch || lostLastFinalizer(after) {
		return false
	}
	if reflect.TypeOf(before) != reflect.TypeOf(after) { // A Go type and the server write empty values differently.
		converted := object.Empty(before)
		if object.Convert(after, converted) != nil {
			return false
		}
		after = converted
	}
	return !compare.Substance.Differs(before, after) || !object.EffectOf(before, after, patch).Changed()
}

// patchOf returns the write as a patch. The patch has no body if the write may change fields that it does not list.
func patchOf(sent *intercept.Write) object.Patch {
	patch := object.Patch{Type: sent.PatchType}
	if sent.Verb == intercept.Patch && sent.PatchType != types.JSONPatchType {
		body, _ := sent.Body()
		_ = yaml.Unmarshal(body, &patch.Body) // If this fails, so does the write.
	}
	return patch
}
