package external

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

var errNotStored = errors.New("the API server accepted the write but did not store it " +
	"(the client may be a dry run, or a mutating webhook may undo the change)")

func (f *format) recordKeys() []string {
	return []string{f.attemptKey, f.nameKey, f.createdKey, f.markerKey}
}

// blank reports whether the object has none of the annotations of a record.
func (f *format) blank(obj client.Object) bool {
	return !slices.ContainsFunc(f.recordKeys(), func(key string) bool { return annotation(obj, key) != "" })
}

// annotated returns what the annotations say. It leaves out an attempt that came with a copy of another object, and
// what that created.
func (f *format) annotated(obj client.Object) record {
	r := record{name: annotation(obj, f.nameKey)}
	if attempt := annotation(obj, f.attemptKey); isOwn(obj, attempt) {
		r.attempt, r.created = attempt, annotation(obj, f.createdKey)
	}
	return r
}

// follows reports whether the annotations are those that were written for the record, perhaps edited since. If not,
// they were lost, or come from an older version of the object.
func (f *format) follows(obj client.Object, r record) bool {
	if r.created != "" {
		return annotation(obj, f.createdKey) == r.created
	}
	now := f.annotated(obj)
	return r.empty() || annotation(obj, f.markerKey) == r.marker() || now.attempt == r.attempt && now.created != ""
}

// changes are annotations to set. An empty value removes one.
type changes map[string]string

// changesFor returns what makes the object's annotations say r.
func (f *format) changesFor(obj client.Object, r record) changes {
	c, now := changes{f.nameKey: r.name, f.markerKey: r.marker()}, f.annotated(obj)
	if now.attempt != r.attempt || now.created != r.created { // Otherwise those of another object may stay.
		c[f.attemptKey], c[f.createdKey] = r.attempt, r.created
	}
	maps.DeleteFunc(c, func(key, value string) bool { return annotation(obj, key) == value })
	return c
}

// metadataPatch is a merge patch that is locked to a version.
type metadataPatch struct {
	ResourceVersion string             `json:"resourceVersion"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	Finalizers      *[]string          `json:"finalizers,omitempty"`
}

func patchMetadata[T client.Object](ctx context.Context, c client.Client, obj T, p metadataPatch) (T, error) {
	reply := object.Empty(obj)
	reply.SetNamespace(obj.GetNamespace())
	reply.SetName(obj.GetName())
	p.ResourceVersion = obj.GetResourceVersion()
	body, err := json.Marshal(map[string]metadataPatch{"metadata": p})
	if err == nil {
		err = c.Patch(ctx, reply, client.RawPatch(types.MergePatchType, body))
	}
	return reply, err
}

// writeMetadata makes the changes, and adds the finalizer if that is due. It fails unless the reply shows both.
func (v *visit[T]) writeMetadata(ctx context.Context, c changes) error {
	p := metadataPatch{Annotations: map[string]*string{}}
	for key, value := range c {
		if p.Annotations[key] = nil; value != "" {
			p.Annotations[key] = &value
		}
	}
	if v.finalizerDue() {
		names := append(slices.Clone(v.stored.GetFinalizers()), v.finalizer)
		p.Finalizers = &names
	}
	reply, err := patchMetadata(ctx, v.client, v.stored, p)
	if err == nil {
		// The reply to a dry run shows the change, at the old version.
		stored := reply.GetResourceVersion() != v.stored.GetResourceVersion() &&
			(p.Finalizers == nil || slices.Contains(reply.GetFinalizers(), v.finalizer))
		for key, value := range c {
			stored = stored && annotation(reply, key) == value
		}
		if !stored {
			err = errNotStored
		}
	}
	if err != nil {
		return fmt.Errorf("writing the object's annotations and finalizers: %w", err)
	}
	if v.advance(reply); p.Finalizers != nil {
		v.finalizers.added()
	}
	return nil
}

// copyAnnotations copies those of the record. It leaves the others as the caller read them, so that a later change of
// one is seen as an edit.
func (f *format) copyAnnotations(to, from client.Object, orphan bool) {
	annotations := map[string]string{}
	maps.Copy(annotations, to.GetAnnotations())
	for _, key := range f.recordKeys() {
		delete(annotations, key)
		if value, set := from.GetAnnotations()[key]; set {
			annotations[key] = value
		}
	}
	if _, set := annotations[f.policyKey]; !set && orphan { // The caller of a Guard follows the policy itself.
		annotations[f.policyKey] = policyOrphan
	}
	to.SetAnnotations(annotations)
}
