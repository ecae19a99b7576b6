package engine

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// trial is a run that the rules would have dropped.
type trial struct {
	wrote, excused, changed atomic.Bool
}

func (r *run) tryWrite(w *intercept.Write) func(intercept.Reply) {
	t := r.trial
	// The cache is ahead of its handlers, so this may be the work of an event that does pass. After the first
	// write, such an event may as well be its echo.
	if !t.wrote.Swap(true) && r.controller.journal.Wanted(r.request) {
		t.excused.Store(true)
	}
	if t.excused.Load() || t.changed.Load() {
		return func(intercept.Reply) {}
	}
	var live client.Reader
	if w.Host == r.controller.cluster.GetConfig().Host {
		live = r.controller.cluster.GetAPIReader()
	}
	changed := readEffect(r.Context, live, w)
	return func(reply intercept.Reply) {
		if !changed(reply) || t.changed.Swap(true) {
			return
		}
		for _, place := range r.journal.Missed() {
			r.controller.log.Info("Warning: the rules would miss a wake. They would drop this change, and the reconcile "+
				"that it caused had work to do. Logged once for the watch and path",
				"watch", place.Watch, "path", place.Path, "request", r.request.NamespacedName, "wrote", w.Kind.Kind)
		}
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
	patch := object.Patch{Type: w.PatchType}
	if w.Verb == intercept.Patch && w.PatchType != types.JSONPatchType {
		body, _ := w.Body()
		_ = yaml.Unmarshal(body, &patch.Body) // If this fails, so does the write.
	}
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
