package noop

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// Skippable is false for a write that is always sent: a dry run, a create with a generated name, a DeleteAllOf, or a
// write to a subresource other than status.
func Skippable(w *intercept.Write) bool {
	return w.Verb != intercept.Act && !w.DryRun && !w.SeparateBody && w.Key.Name != ""
}

// CallOf returns the hash of a write that is Skippable. It returns false if the body is not known.
func CallOf(w *intercept.Write) (Call, bool) {
	options, err := json.Marshal(w.Options())
	if err != nil || w.Verb != intercept.Delete && w.Body.Bytes() == nil {
		return Call{}, false
	}
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, w.Verb, w.Host, w.Kind, w.Key, w.Subresource, w.PatchType, w.GoType)
	hash.Write(options)
	hash.Write(w.Body.Bytes())
	return Call(hash.Sum(nil)), true
}

// IsConditional reports whether a patch has an optimistic lock or a JSON test. Its caller wants the server's verdict.
func IsConditional(w *intercept.Write) bool {
	if w.Verb != intercept.Patch {
		return false
	}
	if w.PatchType != types.JSONPatchType {
		lock, _, _ := unstructured.NestedString(w.Body.Fields(), "metadata", "resourceVersion")
		return w.Body.Fields() == nil || lock != ""
	}
	patch, err := jsonpatch.DecodePatch(w.Body.Bytes())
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
