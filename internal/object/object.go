// Package object inspects typed, unstructured and metadata-only objects through one set of functions.
package object

import (
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// IsNil reports whether v is nil, or an interface that holds a nil pointer or function.
func IsNil(v any) bool {
	switch value := reflect.ValueOf(v); value.Kind() {
	case reflect.Pointer, reflect.Func:
		return value.IsNil()
	default:
		return !value.IsValid()
	}
}

// IsMetadata reports whether obj shows its metadata only.
func IsMetadata(obj runtime.Object) bool {
	_, ok := obj.(*metav1.PartialObjectMetadata)
	return ok
}

// Kind returns obj's kind, or an error that says how to give it one.
func Kind(obj client.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if IsNil(obj) {
		return schema.GroupVersionKind{}, errors.New("the object is nil (pass an empty object of the kind)")
	}
	gvk, err := apiutil.GVKForObject(obj, scheme)
	switch {
	case runtime.IsNotRegisteredError(err):
		return gvk, fmt.Errorf("%T is not in the scheme (call its package's AddToScheme): %w", obj, err)
	case err != nil:
		return gvk, fmt.Errorf("cannot determine the kind of %T: %w", obj, err)
	}
	return gvk, nil
}

// Metadata returns a metadata-only object of the kind.
func Metadata(gvk schema.GroupVersionKind) client.Object {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(gvk)
	return obj
}

// Empty returns a new object of like's Go type and kind.
func Empty[T client.Object](like T) T {
	obj := reflect.New(reflect.TypeOf(like).Elem()).Interface().(T)
	if gvk := like.GetObjectKind().GroupVersionKind(); !gvk.Empty() {
		obj.GetObjectKind().SetGroupVersionKind(gvk)
	}
	return obj
}

// EmptyList returns a list that holds objects such as item.
func EmptyList(item client.Object, scheme *runtime.Scheme) (client.ObjectList, error) {
	gvk, err := Kind(item, scheme)
	if err != nil {
		return nil, err
	}
	gvk.Kind += "List"
	var list client.ObjectList
	switch item.(type) {
	case runtime.Unstructured:
		list = &unstructured.UnstructuredList{}
	case *metav1.PartialObjectMetadata:
		list = &metav1.PartialObjectMetadataList{}
	default:
		made, err := scheme.New(gvk)
		if err != nil {
			return nil, fmt.Errorf("%s is not in the scheme (register it together with %T): %w", gvk.Kind, item, err)
		}
		var ok bool
		if list, ok = made.(client.ObjectList); !ok {
			return nil, fmt.Errorf("%T is not a list", made)
		}
	}
	list.GetObjectKind().SetGroupVersionKind(gvk)
	return list, nil
}

// Is checks that a function written for T can take obj.
func Is[T client.Object](obj client.Object) error {
	if _, ok := obj.(T); !ok {
		return fmt.Errorf("its function takes %s, but the object is a %T (change the function's parameter type)",
			reflect.TypeFor[T](), obj)
	}
	return nil
}

// Convert decodes the JSON of obj into an object of another Go type, or into an apply configuration.
func Convert(obj client.Object, into any) error {
	data, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
