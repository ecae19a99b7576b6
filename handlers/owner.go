package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/enqueue"
	"github.com/quietwatch/quietwatch/internal/object"
)

// These are the annotations of Operator SDK, so that objects that it annotated keep working.
const (
	ownerAnnotation     = "operator-sdk/primary-resource"      // namespace/name
	ownerKindAnnotation = "operator-sdk/primary-resource-type" // Kind.group
)

// SetAnnotatedOwner records owner in the annotations of owned, and replaces any owner that is recorded there. Use it
// where an owner reference is not allowed: for an owner in another namespace, or for a namespaced owner of a
// cluster-scoped object. It changes owned only in memory.
//
// The garbage collector ignores these annotations, so the owner needs a finalizer to clean up.
//
// They are those of Operator SDK, so objects that it annotated keep working:
//
//	operator-sdk/primary-resource: shop/main
//	operator-sdk/primary-resource-type: Cluster.example.com
func SetAnnotatedOwner(owner, owned client.Object, scheme *runtime.Scheme) error {
	if object.IsNil(owned) || scheme == nil {
		return errors.New("SetAnnotatedOwner: the owned object and the scheme must not be nil")
	}
	kind, err := object.Kind(owner, scheme)
	if err != nil {
		return fmt.Errorf("SetAnnotatedOwner: owner: %w", err)
	}
	if owner.GetName() == "" {
		return errors.New("SetAnnotatedOwner: the owner has no name (create it first)")
	}
	annotations := map[string]string{}
	maps.Copy(annotations, owned.GetAnnotations())
	annotations[ownerAnnotation] = owner.GetNamespace() + "/" + owner.GetName()
	annotations[ownerKindAnnotation] = kind.GroupKind().String()
	owned.SetAnnotations(annotations)
	return nil
}

// EnqueueForAnnotatedOwner returns a handler that enqueues the owner that [SetAnnotatedOwner] or Operator SDK recorded
// on the event's object. It ignores owners whose kind is not the kind of owner.
func EnqueueForAnnotatedOwner(c cluster.Cluster, owner client.Object) (handler.EventHandler, error) {
	if object.IsNil(c) {
		return nil, object.ErrNoCluster
	}
	kind, err := object.Kind(owner, c.GetScheme())
	if err != nil {
		return nil, err
	}
	find := func(_ context.Context, owned client.Object) ([]reconcile.Request, error) {
		key, ok := annotatedOwner(owned, kind.GroupKind())
		if !ok {
			return nil, nil
		}
		namespaced, err := apiutil.IsGVKNamespaced(kind, c.GetRESTMapper())
		if meta.IsNoMatchError(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if key.Namespace = cmp.Or(key.Namespace, owned.GetNamespace()); !namespaced {
			key.Namespace = ""
		}
		return []reconcile.Request{{NamespacedName: key}}, nil
	}
	return enqueue.Handler("EnqueueForAnnotatedOwner", find), nil
}

func annotatedOwner(owned client.Object, kind schema.GroupKind) (client.ObjectKey, bool) {
	annotations := owned.GetAnnotations()
	namespace, name, both := strings.Cut(annotations[ownerAnnotation], "/")
	if !both {
		namespace, name = "", namespace
	}
	key := client.ObjectKey{Namespace: strings.TrimSpace(namespace), Name: strings.TrimSpace(name)}
	named := strings.TrimSuffix(strings.TrimSpace(annotations[ownerKindAnnotation]), ".")
	return key, key.Name != "" && strings.EqualFold(named, kind.String())
}
