package noop

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// CallOf returns the hash of a write. It returns false for a write that is always sent: a create, a delete, a dry run,
// or a write to a subresource other than status.
func CallOf(w *intercept.Write) (Call, bool) {
	if w.Verb != intercept.Update && w.Verb != intercept.Patch || w.DryRun || w.SeparateBody ||
		w.Subresource != "" && w.Subresource != "status" {
		return Call{}, false
	}
	body, errBody := w.Body()
	options, errOptions := json.Marshal(w.Options())
	if errBody != nil || errOptions != nil {
		return Call{}, false
	}
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, w.Verb, w.Kind.Group, w.Kind.Version, w.Kind.Kind, w.Subresource, w.PatchType, w.GoType)
	hash.Write(options)
	hash.Write(body)
	return Call(hash.Sum(nil)), true
}

// IsConditional reports whether a patch has an optimistic lock or a JSON test. Its caller wants the server's verdict.
func IsConditional(w *intercept.Write) bool {
	if w.Verb != intercept.Patch {
		return false
	}
	body, _ := w.Body() // CallOf has already checked the error.
	if w.PatchType != types.JSONPatchType {
		var sent metav1.PartialObjectMetadata
		return yaml.Unmarshal(body, &sent) != nil || sent.ResourceVersion != ""
	}
	patch, err := jsonpatch.DecodePatch(body)
	return err != nil || slices.ContainsFunc(patch, func(operation jsonpatch.Operation) bool {
		path, _ := operation.Path()
		return operation.Kind() == "test" || path == "/metadata/resourceVersion" || path == "/metadata" || path == ""
	})
}

// StandsFor reports whether the cached object can replace a reply: it holds all of the reply except managedFields.
func StandsFor(cached, reply client.Object) bool {
	if reflect.TypeOf(cached) == reflect.TypeOf(reply) {
		return !compare.StoredFields.Differs(cached, reply)
	}
	// A Go type writes some empty values that the server leaves out. It must not leave any out itself.
	held, got := compare.JSON(cached), compare.JSON(reply)
	a, _ := withoutEmpty(held).(map[string]any)
	b, _ := withoutEmpty(got).(map[string]any)
	differs := compare.StoredFields.Differs(&unstructured.Unstructured{Object: a}, &unstructured.Unstructured{Object: b})
	if a == nil || differs {
		return false
	}
	for name, field := range got {
		if object.FormOf(reply) == object.Unstructured && name != "apiVersion" && name != "kind" && name != "metadata" &&
			!hasFieldsOf(held[name], field) {
			return false
		}
	}
	return true
}

// hasFieldsOf reports whether a JSON value has every field and element of another.
func hasFieldsOf(value, other any) bool {
	switch other := other.(type) {
	case map[string]any:
		fields, ok := value.(map[string]any)
		for name, field := range other {
			ok = ok && hasFieldsOf(fields[name], field)
		}
		return ok
	case []any:
		elements, ok := value.([]any)
		return ok && slices.EqualFunc(elements, other, hasFieldsOf)
	}
	return true
}

// withoutEmpty returns a copy of a JSON value with no null and no empty object or list among its fields.
func withoutEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, field := range value {
			if field = withoutEmpty(field); field != nil {
				fields[name] = field
			}
		}
		if len(fields) == 0 {
			return nil
		}
		return fields
	case []any:
		var elements []any
		for _, element := range value {
			elements = append(elements, withoutEmpty(element))
		}
		if len(elements) == 0 {
			return nil
		}
		return elements
	}
	return value
}
