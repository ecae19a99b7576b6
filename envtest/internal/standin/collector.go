package standin

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/quietwatch/quietwatch/internal/object"
)

type node = *metav1.PartialObjectMetadata

// graph is the objects of all kinds, as the cache has them.
type graph struct {
	client.Client
	live       client.Reader
	nodes      []node
	byUID      map[types.UID]node
	dependents map[types.UID][]node
}

func (g *graph) add(n node) {
	g.nodes, g.byUID[n.UID] = append(g.nodes, n), n
	for _, owner := range n.OwnerReferences {
		g.dependents[owner.UID] = append(g.dependents[owner.UID], n)
	}
}

// collect takes one step for each object that needs one. The events of those steps lead to the next.
func (g *graph) collect(ctx context.Context) error {
	var errs []error
	for _, n := range g.nodes {
		var err error
		switch {
		case !object.Terminating(n):
			err = g.followOwners(ctx, n)
		case controllerutil.ContainsFinalizer(n, metav1.FinalizerOrphanDependents):
			err = g.orphan(ctx, n)
		case waitsForDependents(n) && !slices.ContainsFunc(g.dependents[n.UID], func(dependent node) bool {
			return blocks(dependent, n) || !object.Terminating(dependent)
		}):
			err = g.change(ctx, n, func(n node) { controllerutil.RemoveFinalizer(n, metav1.FinalizerDeleteDependents) })
		}
		if !apierrors.IsConflict(err) { // The cache is behind, and its next event brings another pass.
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	return errors.Join(errs...)
}

func waitsForDependents(n node) bool {
	return object.Terminating(n) && controllerutil.ContainsFinalizer(n, metav1.FinalizerDeleteDependents)
}

func blocks(dependent, owner node) bool {
	return slices.ContainsFunc(dependent.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.UID && ptr.Deref(ref.BlockOwnerDeletion, false)
	})
}

// followOwners deletes an object whose owners have all gone or wait for it. If one remains, it drops the others.
func (g *graph) followOwners(ctx context.Context, n node) error {
	var remaining []metav1.OwnerReference
	awaited := false
	for _, ref := range n.OwnerReferences {
		owner, err := g.owner(ctx, n, ref)
		switch {
		case err != nil:
			return err
		case owner == nil:
		case waitsForDependents(owner):
			awaited = true
		default:
			remaining = append(remaining, ref)
		}
	}
	switch {
	case len(remaining) == len(n.OwnerReferences):
		return nil
	case len(remaining) > 0:
		return g.change(ctx, n, func(n node) { n.OwnerReferences = remaining })
	}
	policy := metav1.DeletePropagationBackground
	if awaited && len(g.dependents[n.UID]) > 0 || controllerutil.ContainsFinalizer(n, metav1.FinalizerDeleteDependents) {
		policy = metav1.DeletePropagationForeground
	} else if controllerutil.ContainsFinalizer(n, metav1.FinalizerOrphanDependents) {
		policy = metav1.DeletePropagationOrphan
	}
	return g.Delete(ctx, n, client.PropagationPolicy(policy),
		client.Preconditions{UID: &n.UID, ResourceVersion: &n.ResourceVersion})
}

// owner returns nil if the API server does not have the owner. As for the real collector, an owner that cannot be
// looked up counts as present.
func (g *graph) owner(ctx context.Context, n node, ref metav1.OwnerReference) (node, error) {
	if known := g.byUID[ref.UID]; known != nil && (known.Namespace == "" || known.Namespace == n.Namespace) {
		return known, nil
	}
	owner := &metav1.PartialObjectMetadata{}
	owner.SetGroupVersionKind(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	namespaced, err := g.IsObjectNamespaced(owner)
	if meta.IsNoMatchError(err) || namespaced && n.Namespace == "" {
		return owner, nil
	}
	err = g.live.Get(ctx, client.ObjectKey{Namespace: n.Namespace, Name: ref.Name}, owner)
	if err != nil || owner.UID != ref.UID {
		return nil, client.IgnoreNotFound(err)
	}
	return owner, nil
}

func (g *graph) orphan(ctx context.Context, owner node) error {
	for _, dependent := range g.dependents[owner.UID] {
		if err := g.change(ctx, dependent, func(n node) {
			n.OwnerReferences = slices.DeleteFunc(n.OwnerReferences, func(ref metav1.OwnerReference) bool {
				return ref.UID == owner.UID
			})
		}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return g.change(ctx, owner, func(n node) { controllerutil.RemoveFinalizer(n, metav1.FinalizerOrphanDependents) })
}

func (g *graph) change(ctx context.Context, n node, change func(node)) error {
	changed := n.DeepCopy()
	change(changed)
	return g.Patch(ctx, changed, client.MergeFromWithOptions(n, client.MergeFromWithOptimisticLock{}))
}
