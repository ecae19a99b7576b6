package engine

import (
	"cmp"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// serverSet lists the fields that can change although a write does not set them. A typed object has its kind set if it
// came from a list, but not if it came from a watch.
var serverSet = fieldpath.MustParse(
	"apiVersion", "kind", "metadata.resourceVersion", "metadata.generation", "metadata.managedFields",
)

// intent is what a write asked for. It is used to decide whether the write is the only change in an event.
type intent struct {
	verb      intercept.Verb
	patchType types.PatchType
	lockedTo  string
	body      *intercept.Body // of a patch, or of an update with no lock
}

func newIntent(w *intercept.Write) *intent {
	r := &intent{verb: w.Verb, patchType: w.PatchType}
	switch {
	case w.Verb == intercept.Create, w.Verb == intercept.Delete:
	case w.Verb == intercept.Update && w.Version != "":
		r.lockedTo = w.Version
	default:
		w.KeepBody()
		r.body = w.Body // Without a body, the intent explains no event.
	}
	return r
}

// explains reports whether this write alone changed the object from before to after. For a create, before is nil. It is
// not enough that the reply had the resourceVersion of after: a no-op patch returns the current resourceVersion, which
// may come from another writer. Blind is true if the objects may differ in fields that they do not show.
func (r *intent) explains(before, after client.Object, blind bool) bool {
	if before == nil {
		// An apply created the object if it is the only entry in managedFields.
		managers := after.GetManagedFields()
		return r.verb == intercept.Create || r.patchType == types.ApplyPatchType &&
			len(managers) == 1 && managers[0].Operation == metav1.ManagedFieldsOperationApply
	}
	sent := r.body.Fields()
	lockedTo, _, _ := unstructured.NestedString(sent, "metadata", "resourceVersion")
	switch lockedTo = cmp.Or(r.lockedTo, lockedTo); {
	case lockedTo != "":
		return lockedTo == before.GetResourceVersion()
	case blind:
		return false
	}
	was, is := compare.JSON(before), compare.JSON(fieldpath.Graft(after, before, serverSet...))
	if was == nil || is == nil {
		return false
	}
	if r.patchType == types.JSONPatchType {
		return jsonPatchGives(r.body.Bytes(), was, is)
	}
	return sent != nil && r.accountsFor(sent, was, is)
}

func jsonPatchGives(body []byte, was, is map[string]any) bool {
	patch, errPatch := jsonpatch.DecodePatch(body)
	before, errBefore := json.Marshal(was)
	after, errAfter := json.Marshal(is)
	if errPatch != nil || errBefore != nil || errAfter != nil {
		return false
	}
	patched, err := patch.Apply(before)
	return err == nil && jsonpatch.Equal(patched, after)
}

// accountsFor reports whether sent contains every field in which the values was and is differ, with the new value. It
// is not enough that the new values match sent: a patch does not touch the fields that it omits, so another writer may
// have removed one of them.
func (r *intent) accountsFor(sent, was, is any) bool {
	switch sent := sent.(type) {
	case map[string]any:
		wasMap, _ := was.(map[string]any)
		isMap, _ := is.(map[string]any)
		for _, side := range []map[string]any{wasMap, isMap} {
			for key := range side {
				value, named := sent[key]
				if !compare.Equal(wasMap[key], isMap[key]) && (!named || !r.accountsFor(value, wasMap[key], isMap[key])) {
					return false
				}
			}
		}
		return len(wasMap)+len(isMap) > 0 || compare.Equal[any](is, sent)
	case []any:
		wasList, _ := was.([]any)
		isList, _ := is.([]any)
		if r.patchType == types.MergePatchType && slices.EqualFunc(sent, isList, compare.Equal[any]) {
			return true // Such a patch replaces a list whole.
		}
		return r.accountsForElements(sent, wasList, isList)
	}
	return compare.Equal(is, sent) || is == nil && reflect.ValueOf(sent).IsZero() // Go types leave zero values out.
}

// accountsForElements is for lists that the server merged by key.
func (r *intent) accountsForElements(sent, was, is []any) bool {
	if len(was) > len(is) {
		return false
	}
	for i, now := range is {
		var earlier any
		if i < len(was) {
			if earlier = was[i]; !compare.Equal(earlier, now) && !sameElement(earlier, now) {
				return false
			}
		}
		if !compare.Equal(earlier, now) && !slices.ContainsFunc(sent, func(element any) bool {
			return sameKeys(element, now) && r.accountsFor(element, earlier, now)
		}) {
			return false
		}
	}
	return true
}

// sameElement reports whether a list element was certainly edited, and not replaced. Only the server knows a list's
// merge key, so this checks the common ones.
func sameElement(earlier, now any) (same bool) {
	was, _ := earlier.(map[string]any)
	is, _ := now.(map[string]any)
	for _, key := range []string{"name", "type", "uid"} {
		if !compare.Equal(was[key], is[key]) {
			return false
		}
		same = same || is[key] != nil
	}
	return same
}

// sameKeys reports whether sent refers to this element: all its scalar fields, including the merge key, match.
func sameKeys(sent, element any) bool {
	fields, _ := sent.(map[string]any)
	actual, _ := element.(map[string]any)
	for name, value := range fields {
		switch value.(type) {
		case string, int64:
			if value != actual[name] {
				return false
			}
		}
	}
	return true
}
