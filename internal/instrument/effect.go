package instrument

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/compare"
	"github.com/quietwatch/quietwatch/internal/fieldpath"
)

// maxEffectPaths is how many differences are held against a patch. With more, it has made some of them.
const maxEffectPaths = 100

// Effect finds out whether a write changes more than noise. Call it before the write, and what it returns after.
// It reads the object before and after; live is nil for a write to another cluster.
func Effect(ctx context.Context, live client.Reader, w *Write) (changed func(Reply) bool) {
	// All that can be said without the object.
	newVersion := func(r Reply) bool { return r.Err == nil && (w.Verb == Delete || r.Version != w.Version) }
	if w.Verb == Create || live == nil {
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
	var patch map[string]any
	if w.Verb == Patch && w.PatchType != types.JSONPatchType {
		body, _ := w.Body()
		_ = yaml.Unmarshal(body, &patch) // Else the write fails too.
	}
	return func(r Reply) bool {
		if r.Err != nil || w.Verb != Delete && r.Version == before.GetResourceVersion() {
			return false
		}
		after, err := read()
		if err != nil {
			return apierrors.IsNotFound(err) || newVersion(r)
		}
		texts, more := compare.Substance.Diff(before, after, maxEffectPaths)
		paths, _ := fieldpath.ParseAll(texts)
		// Someone else may have written in between. An apply also removes what it no longer names.
		return more || slices.ContainsFunc(paths, func(path fieldpath.Path) bool {
			return patch == nil || names(patch, path) || w.PatchType == types.ApplyPatchType && !names(after.Object, path)
		})
	}
}

// names reports whether a value has the path, or a list or a single value above it.
func names(value any, path fieldpath.Path) bool {
	fields, isMap := value.(map[string]any)
	if !isMap || len(path) == 0 {
		return true
	}
	below, named := fields[path[0].Name]
	return named && names(below, path[1:])
}
