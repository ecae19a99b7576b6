package external

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// These are a stored format. docs/external.md describes it.
const (
	attemptAnnotation = "quietwatch.dev/create-attempt"
	nameAnnotation    = "quietwatch.dev/external-name"
	createdAnnotation = "quietwatch.dev/created-name"
	policyAnnotation  = "quietwatch.dev/deletion-policy"
	finalizer         = "quietwatch.dev/external-resource"
)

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
	r := record{name: annotation(obj, nameAnnotation)}
	if attempt := annotation(obj, attemptAnnotation); strings.HasPrefix(attempt, string(obj.GetUID())+"-") {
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

// write stores the record, if the object is still at obj's version.
func write(ctx context.Context, c client.Client, obj client.Object, r record) error {
	value := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	return patchMetadata(ctx, c, obj, "annotations", map[string]*string{
		attemptAnnotation: value(r.attempt), nameAnnotation: value(r.name), createdAnnotation: value(r.created),
	})
}

// patchMetadata is locked to obj's version. It brings obj's metadata up to date, and leaves the rest, in which
// the caller may have changes of its own.
func patchMetadata[V any](ctx context.Context, c client.Client, obj client.Object, field string, value V) error {
	body, err := json.Marshal(map[string]map[string]any{"metadata": {
		"resourceVersion": obj.GetResourceVersion(), field: value,
	}})
	if err != nil {
		return err
	}
	reply := object.Empty(obj)
	reply.SetNamespace(obj.GetNamespace())
	reply.SetName(obj.GetName())
	if err := c.Patch(ctx, reply, client.RawPatch(types.MergePatchType, body)); err != nil {
		return fmt.Errorf("writing the object's %s: %w", field, err)
	}
	obj.SetAnnotations(reply.GetAnnotations())
	obj.SetFinalizers(reply.GetFinalizers())
	obj.SetGeneration(reply.GetGeneration())
	obj.SetManagedFields(reply.GetManagedFields())
	obj.SetResourceVersion(reply.GetResourceVersion())
	return nil
}
