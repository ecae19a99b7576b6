package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/audit/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/internal/object/compare"
)

// maxLeftPaths is how many differences of one object are named.
const maxLeftPaths = 100

// version is an object as it was before the trial and as it is now. Either is nil if it was absent.
type version struct {
	effect.Ref
	original, current *unstructured.Unstructured
}

func (c *cluster) touched() (all []version) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ref, original := range c.original {
		all = append(all, version{ref, original, c.newest[ref]})
	}
	// An owner comes before its dependents, which need its new UID.
	owners := func(v version) int {
		if v.original == nil {
			return 0
		}
		return len(v.original.GetOwnerReferences())
	}
	slices.SortFunc(all, func(a, b version) int {
		return cmp.Or(cmp.Compare(owners(a), owners(b)), cmp.Compare(a.Kind.Kind, b.Kind.Kind),
			effect.CompareKeys(a.Key, b.Key))
	})
	return all
}

// differences returns where the cluster is not as it was before the trial.
func (c *cluster) differences(restless []Finding, seen view) (changes []settle.Change) {
	all := c.touched()
	for _, v := range all {
		for _, path := range v.differences(all, restless, seen) {
			changes = append(changes, settle.Change{Kind: v.Kind, Object: v.Key, Path: path})
		}
	}
	return changes
}

// differences leaves out noise, restless paths, and what the API server assigns, also where the operator copied it.
func (v version) differences(all []version, restless []Finding, seen view) (paths []string) {
	isRestless := func(path string) bool {
		return slices.ContainsFunc(restless, func(f Finding) bool {
			named := f.Object == v.Key || f.Object.Name == "" && f.Object.Namespace == v.Key.Namespace
			return named && f.Kind.GroupKind() == v.Kind.GroupKind() && (f.Path == path || f.Path != "" && covers(f.Path, path))
		})
	}
	switch {
	case v.original == nil && v.current == nil:
		return nil
	case v.original == nil || v.current == nil:
		return slices.DeleteFunc([]string{""}, isRestless)
	case v.original.GetResourceVersion() == v.current.GetResourceVersion():
		return nil
	}
	original, current := seen(v.comparable(v.original)), seen(v.comparable(v.current))
	changes, _ := compare.Changes(original, current, maxLeftPaths)
	if paths = compare.Texts(changes); len(paths) == 0 {
		return nil
	}
	changes, _ = compare.Changes(renewIdentities(original, all), current, maxLeftPaths)
	renewed := compare.Texts(changes)
	return slices.DeleteFunc(paths, func(path string) bool {
		return !slices.Contains(renewed, path) || isRestless(path) || generationPath.MatchString(path)
	})
}

// comparable keeps the node ports of a Service that is still the same object, since a user may have chosen them.
func (v version) comparable(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if v.original.GetUID() != v.current.GetUID() {
		obj = withoutNodePorts(obj)
	}
	return withoutAssigned(obj)
}

// undo puts back each object that differs. It goes on after an error.
func (c *cluster) undo(ctx context.Context, restless []Finding) error {
	var errs []error
	all := c.touched()
	for _, v := range all {
		switch {
		case len(v.differences(all, restless, exactly)) == 0:
		case v.original == nil:
			errs = append(errs, c.remove(ctx, v.Ref))
		case v.current == nil || v.current.GetDeletionTimestamp() != nil && v.original.GetDeletionTimestamp() == nil:
			errs = append(errs, c.create(ctx, v.Ref, v.original))
		default:
			errs = append(errs, c.revert(ctx, v))
		}
	}
	return errors.Join(errs...)
}

func (c *cluster) revert(ctx context.Context, v version) error {
	original := v.comparable(withOwnerUIDs(v.original, c.newUIDs()))
	back := func(current *unstructured.Unstructured) *unstructured.Unstructured {
		return edits.Undo(current, original, v.comparable(current))
	}
	_, err := c.update(ctx, v.Ref, false, back)
	if isRefusal(err) && v.current.GetUID() != v.original.GetUID() {
		// The operator made it again with another value in an immutable field.
		return cmp.Or(c.remove(ctx, v.Ref), c.create(ctx, v.Ref, v.original))
	}
	if err == nil {
		_, err = c.update(ctx, v.Ref, true, back)
	}
	return err
}

// restoreOwners gives the fields that the audit wrote back to their managers. Otherwise a server-side apply without
// force would conflict with the audit from then on.
func (c *cluster) restoreOwners(ctx context.Context) error {
	applied := func(e metav1.ManagedFieldsEntry) bool { return e.Operation == metav1.ManagedFieldsOperationApply }
	ours := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == fieldManager }
	for _, v := range c.touched() {
		if v.original == nil || v.current == nil || !slices.ContainsFunc(v.original.GetManagedFields(), applied) ||
			!slices.ContainsFunc(v.current.GetManagedFields(), ours) {
			continue
		}
		_, err := c.update(ctx, v.Ref, false, func(current *unstructured.Unstructured) *unstructured.Unstructured {
			restored := current.DeepCopy()
			restored.SetManagedFields(v.original.GetManagedFields())
			return restored
		})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// newUIDs maps the old UID of each object that was made again to its new one.
func (c *cluster) newUIDs() map[types.UID]types.UID {
	uids := map[types.UID]types.UID{}
	for _, v := range c.touched() {
		if v.original != nil && v.current != nil {
			uids[v.original.GetUID()] = v.current.GetUID()
		}
	}
	return uids
}

// createFrom keeps a Service's addresses and ports if the API server allows that.
func (c *cluster) createFrom(
	ctx context.Context, ref effect.Ref, from *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	fresh, opts := withOwnerUIDs(from, c.newUIDs()), metav1.CreateOptions{FieldManager: fieldManager}
	fresh.SetResourceVersion("")
	fresh.SetUID("")
	created, err := c.resource(ref).Create(ctx, fresh, opts)
	if isRefusal(err) {
		return c.resource(ref).Create(ctx, withoutNodePorts(withoutAssigned(fresh)), opts)
	}
	return created, err
}
