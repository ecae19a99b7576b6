package object

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/compare"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// maxEffectPaths is how many changed fields of one write are named.
const maxEffectPaths = 100

// Effect is what a write changed, apart from noise.
type Effect struct {
	Changes []compare.Change
	// All also has the noise.
	All []compare.Change
	// Whole is true if the object was created or deleted, or if more changed than Changes lists.
	Whole bool
}

// Changed reports whether the write changed anything but noise.
func (e Effect) Changed() bool { return e.Whole || len(e.Changes) > 0 }

// Patch is the body of a merge patch or an apply.
type Patch struct {
	Type types.PatchType
	Body map[string]any
}

// EffectOf judges a write by its object before and after it. Either is nil if the object was absent.
//
// Someone else may have written between the two versions. If patch has a body, changes that it cannot have made are
// left out.
func EffectOf(before, after client.Object, patch Patch) (effect Effect) {
	if IsNil(before) || IsNil(after) {
		return Effect{Whole: IsNil(before) != IsNil(after)}
	}
	effect.All, effect.Whole = compare.Changes(before, after, maxEffectPaths)
	return effect.Within(patch, after)
}

// Within leaves out the changes that a patch cannot have made. After is the object that it resulted in.
func (e Effect) Within(patch Patch, after client.Object) Effect {
	result := sync.OnceValue(func() map[string]any { return compare.JSON(after) })
	e.All = slices.DeleteFunc(e.All, func(c compare.Change) bool {
		// An apply also removes what it no longer names.
		return patch.Body != nil && !names(patch.Body, c.Path) &&
			(patch.Type != types.ApplyPatchType || names(result(), c.Path))
	})
	e.Changes = slices.DeleteFunc(slices.Clone(e.All), func(c compare.Change) bool { return !c.Substantial() })
	return e
}

// names reports whether a value has the path, or a list or a single value above it.
func names(value any, path fieldpath.Path) bool {
	fields, isMap := value.(map[string]any)
	if !isMap || len(path) == 0 {
		return true
	}
	for name := range fields {
		// A directive of a strategic merge patch can change any field beside it, and stringData changes a Secret's data.
		if strings.HasPrefix(name, "$") && !strings.HasPrefix(name, "$setElementOrder") ||
			name == "stringData" && path[0].Name == "data" {
			return true
		}
	}
	below, named := fields[path[0].Name]
	return named && names(below, path[1:])
}

// StoresNoState reports whether the kind is an Event or a review, such as TokenReview. Writing one changes no state.
func StoresNoState(kind schema.GroupKind) bool {
	return kind == schema.GroupKind{Kind: "Event"} ||
		slices.Contains([]string{"events.k8s.io", "authentication.k8s.io", "authorization.k8s.io"}, kind.Group)
}
