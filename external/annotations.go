package external

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// These names are stored on objects, so no later release changes them.
const (
	// ExternalNameAnnotation holds the id of the outside resource. Set it beforehand to adopt one that exists.
	ExternalNameAnnotation = "quietwatch.dev/external-name"
	// CreateAttemptAnnotation holds the attempt that is passed to Create. If the outcome of the attempt is unknown and
	// the resource does not exist, remove this annotation to try again.
	CreateAttemptAnnotation = "quietwatch.dev/create-attempt"
	// DeletionPolicyAnnotation is yours to set, to "delete" or "orphan". It says what happens to the outside resource
	// when the object is deleted.
	DeletionPolicyAnnotation = "quietwatch.dev/deletion-policy"
	// Finalizer keeps an object of [NewReconciler] until its outside resource has been dealt with.
	Finalizer = "quietwatch.dev/external-resource"

	createdAnnotation = "quietwatch.dev/created-name"
)

var errNotStored = errors.New("the API server accepted the write but did not store it " +
	"(the client may be a dry run, or a mutating webhook may undo the change)")

// record is what an object's annotations say of its resource.
type record struct{ attempt, name, created string }

func newAttempt(obj client.Object) string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return string(obj.GetUID()) + "-" + hex.EncodeToString(random[:])
}

func annotation(obj client.Object, key string) string {
	return strings.TrimSpace(obj.GetAnnotations()[key])
}

// recordOf leaves out an attempt that came with a copy of another object, and what that created.
func recordOf(obj client.Object) record {
	r := record{name: annotation(obj, ExternalNameAnnotation)}
	if attempt := annotation(obj, CreateAttemptAnnotation); strings.HasPrefix(attempt, string(obj.GetUID())+"-") {
		r.attempt, r.created = attempt, annotation(obj, createdAnnotation)
	}
	return r
}

// claimed reports whether a person has named what the attempt created, and nothing has confirmed that yet.
func (r record) claimed() bool { return r.attempt != "" && r.name != "" && r.created == "" }

// complete takes a claim at its word, and fills in a name that was lost.
func (r record) complete() record {
	if r.claimed() {
		r.created = r.name
	} else if r.name == "" {
		r.name = r.created
	}
	return r
}

func (r record) adopted() bool { return r.name != r.created }

// copyRecord leaves the other annotations as the caller read them, so that a later change of one is seen as an edit.
func copyRecord(to, from client.Object) {
	annotations := map[string]string{}
	maps.Copy(annotations, to.GetAnnotations())
	for _, key := range []string{CreateAttemptAnnotation, ExternalNameAnnotation, createdAnnotation} {
		delete(annotations, key)
		if value, set := from.GetAnnotations()[key]; set {
			annotations[key] = value
		}
	}
	to.SetAnnotations(annotations)
}

// write stores the record, if the object is still at obj's version.
func write(ctx context.Context, c client.Client, obj client.Object, r record) error {
	value := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	annotations := map[string]*string{
		CreateAttemptAnnotation: value(r.attempt), ExternalNameAnnotation: value(r.name), createdAnnotation: value(r.created),
	}
	return patchMetadata(ctx, c, obj, "annotations", annotations, func(o client.Object) bool { return recordOf(o) == r })
}

// setFinalizer adds or removes the finalizer, if the object is still at obj's version.
func setFinalizer(ctx context.Context, c client.Client, obj client.Object, wanted bool) error {
	names := slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool { return name == Finalizer })
	if wanted {
		names = append(names, Finalizer)
	}
	// The reply to the write that lets an object go has no new version, so it proves nothing.
	return patchMetadata(ctx, c, obj, "finalizers", names, func(o client.Object) bool {
		return !wanted || slices.Contains(o.GetFinalizers(), Finalizer)
	})
}

// patchMetadata is locked to obj's version, and fails unless the reply shows that the stored object is as wanted. It
// brings obj's metadata up to date, and leaves the rest, in which the caller may have changes of its own.
func patchMetadata[V any](
	ctx context.Context, c client.Client, obj client.Object, field string, value V, wanted func(client.Object) bool,
) error {
	body, err := json.Marshal(map[string]map[string]any{"metadata": {
		"resourceVersion": obj.GetResourceVersion(), field: value,
	}})
	if err != nil {
		return err
	}
	reply := object.Empty(obj)
	reply.SetNamespace(obj.GetNamespace())
	reply.SetName(obj.GetName())
	err = c.Patch(ctx, reply, client.RawPatch(types.MergePatchType, body))
	// The reply to a dry run shows the change, at the old version.
	if err == nil && (!wanted(reply) || !wanted(obj) && reply.GetResourceVersion() == obj.GetResourceVersion()) {
		err = errNotStored
	}
	if err != nil {
		return fmt.Errorf("writing the object's %s: %w", field, err)
	}
	obj.SetAnnotations(reply.GetAnnotations())
	obj.SetFinalizers(reply.GetFinalizers())
	obj.SetGeneration(reply.GetGeneration())
	obj.SetManagedFields(reply.GetManagedFields())
	obj.SetResourceVersion(reply.GetResourceVersion())
	return nil
}
