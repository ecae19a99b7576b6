package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/audit/edits"
	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/envtest/internal/snapshot"
	"github.com/quietwatch/quietwatch/envtest/internal/standin"
)

// differences returns where the cluster is not as it was before the trial. What the stand-ins derive from other objects
// does not count.
func (c *cluster) differences(restless []Finding, seen snapshot.View) (changes []settle.Change) {
	all := c.Versions()
	for _, v := range all {
		for _, path := range differences(all, v, restless, seen) {
			changes = append(changes, settle.Change{Kind: v.Kind, Object: v.Key, Path: path})
		}
	}
	return changes
}

func differences(all snapshot.Versions, v snapshot.Version, restless []Finding, seen snapshot.View) []string {
	if v.Derived {
		return nil
	}
	return slices.DeleteFunc(all.Differences(v, seen), func(path string) bool {
		return slices.ContainsFunc(restless, func(f Finding) bool {
			named := f.Object == v.Key || f.Object.Name == "" && f.Object.Namespace == v.Key.Namespace
			return named && f.Kind.GroupKind() == v.Kind.GroupKind() && (f.Path == path || f.Path != "" && Covers(f.Path, path))
		})
	})
}

// isLeftOver reports whether a stand-in has made the object during the trial, such as a revision or a claim.
func isLeftOver(v snapshot.Version) bool { return v.Derived && v.Original == nil && v.Current != nil }

// lostItsStatus reports whether a stand-in has replaced an object whose status the test had set, such as an unready
// Pod.
func lostItsStatus(v snapshot.Version) bool {
	return v.Derived && v.Original != nil && (v.Current == nil || v.Original.GetUID() != v.Current.GetUID()) &&
		standin.SetByOthers(v.Original)
}

// needsUndoing reports whether undo has anything to do.
func (c *cluster) needsUndoing(restless []Finding) bool {
	return len(c.differences(restless, snapshot.Exactly)) > 0 || slices.ContainsFunc(c.Versions(),
		func(v snapshot.Version) bool { return isLeftOver(v) || lostItsStatus(v) || v.FellBehind() })
}

// undo puts back each object that differs. It goes on after an error.
func (c *cluster) undo(ctx context.Context, restless []Finding) error {
	var errs []error
	all := c.Versions()
	slices.SortStableFunc(all, func(a, b snapshot.Version) int { return turnOf(a) - turnOf(b) })
	for _, v := range all {
		switch {
		case lostItsStatus(v):
			errs = append(errs, c.replace(ctx, v.Ref, v.Original))
		case len(differences(all, v, restless, snapshot.Exactly)) == 0 && !isLeftOver(v):
		case v.Original == nil:
			errs = append(errs, c.remove(ctx, v.Ref))
		case v.Current == nil || v.Current.GetDeletionTimestamp() != nil && v.Original.GetDeletionTimestamp() == nil:
			errs = append(errs, c.create(ctx, v.Ref, v.Original))
		default:
			errs = append(errs, c.revert(ctx, v))
		}
	}
	return errors.Join(append(errs, c.catchUpGenerations(ctx))...)
}

// turnOf lets a Namespace or a CRD come back before its objects, and go after them.
func turnOf(v snapshot.Version) int {
	switch {
	case !holdsObjects(v.Kind):
		return 0
	case v.Original == nil:
		return 1
	}
	return -1
}

// Undo takes writes back, outside an audit. Each object may be in only one of them. One that cannot be changed back is
// replaced. Its dependents are looked for among the owned kinds.
func Undo(
	ctx context.Context, tracker *settle.Tracker, judge *effect.Judge, writes []effect.Write,
	owned []schema.GroupVersionKind,
) error {
	c := newCluster(tracker, judge)
	c.replaces, c.owned = true, owned
	for _, w := range writes {
		c.Note(w)
	}
	return withoutValues(cmp.Or(c.undo(ctx, nil), c.restoreOwners(ctx)))
}

// catchUpGenerations does what the object's controller would do, since a test may run none. A generation cannot go
// back, and an operator takes a status that names an earlier one for an unfinished rollout.
func (c *cluster) catchUpGenerations(ctx context.Context) error {
	for _, v := range c.Versions() {
		if !v.FellBehind() || !c.statusIsSubresource(ctx, v.Ref) {
			continue
		}
		_, err := c.update(ctx, v.Ref, true, func(current *unstructured.Unstructured) *unstructured.Unstructured {
			observed := current.DeepCopy()
			_ = unstructured.SetNestedField(observed.Object, current.GetGeneration(), "status", "observedGeneration")
			return observed
		})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) revert(ctx context.Context, v snapshot.Version) error {
	original := v.Comparable(snapshot.WithOwnerUIDs(v.Original, c.Versions().NewUIDs()))
	back := func(current *unstructured.Unstructured) *unstructured.Unstructured {
		return edits.Undo(current, original, v.Comparable(current))
	}
	_, err := c.update(ctx, v.Ref, false, back)
	if err == nil {
		_, err = c.update(ctx, v.Ref, true, back)
	}
	if isRefusal(err) && (v.Current.GetUID() != v.Original.GetUID() || c.replaces && !holdsObjects(v.Kind)) {
		// It was made again with another value in an immutable field, such as the start time of a Job.
		return c.replace(ctx, v.Ref, v.Original)
	}
	return err
}

// restoreOwners gives the fields that the audit wrote back to their managers. Otherwise a server-side apply without
// force would conflict with the audit from then on.
func (c *cluster) restoreOwners(ctx context.Context) error {
	applied := func(e metav1.ManagedFieldsEntry) bool { return e.Operation == metav1.ManagedFieldsOperationApply }
	ours := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == fieldManager }
	for _, v := range c.Versions() {
		if v.Original == nil || v.Current == nil || !slices.ContainsFunc(v.Original.GetManagedFields(), applied) ||
			!slices.ContainsFunc(v.Current.GetManagedFields(), ours) {
			continue
		}
		_, err := c.update(ctx, v.Ref, false, func(current *unstructured.Unstructured) *unstructured.Unstructured {
			restored := current.DeepCopy()
			restored.SetManagedFields(v.Original.GetManagedFields())
			return restored
		})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// createFrom keeps a Service's addresses and ports if the API server allows that.
func (c *cluster) createFrom(
	ctx context.Context, ref effect.Ref, from *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	fresh, opts := snapshot.WithOwnerUIDs(from, c.Versions().NewUIDs()), metav1.CreateOptions{FieldManager: fieldManager}
	fresh.SetResourceVersion("")
	fresh.SetUID("")
	created, err := c.resource(ref).Create(ctx, fresh, opts)
	if isRefusal(err) {
		return c.resource(ref).Create(ctx, snapshot.WithoutNodePorts(snapshot.WithoutAssigned(fresh)), opts)
	}
	return created, err
}
