package object

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Form is how an informer holds the objects of its kind.
type Form int

// The forms.
const (
	Typed Form = iota
	Unstructured
	MetadataOnly
)

// InformerKey tells a cache's informers apart.
type InformerKey struct {
	Form Form
	Kind schema.GroupVersionKind
}

// FormOf returns the form of an object, or of a list's items.
func FormOf(obj runtime.Object) Form {
	switch obj.(type) {
	case runtime.Unstructured:
		return Unstructured
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return MetadataOnly
	}
	return Typed
}

// New returns an empty object of the informer, or nil if the scheme has no Go type for it.
func (k InformerKey) New(scheme *runtime.Scheme) client.Object {
	var made runtime.Object
	switch k.Form {
	case Unstructured:
		made = &unstructured.Unstructured{}
	case MetadataOnly:
		made = &metav1.PartialObjectMetadata{}
	default:
		made, _ = scheme.New(k.Kind)
	}
	obj, ok := made.(client.Object)
	if ok {
		obj.GetObjectKind().SetGroupVersionKind(k.Kind) // One Go type may be registered under several kinds.
	}
	return obj
}

// Cached returns the cache's own copy of an object such as like, which must not be changed, or nil.
func Cached(ctx context.Context, cache client.Reader, like client.Object, key client.ObjectKey) client.Object {
	obj := Empty(like)
	if cache.Get(ctx, key, obj, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return obj
}
