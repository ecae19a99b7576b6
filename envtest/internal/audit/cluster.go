package audit

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/settle"
	"github.com/quietwatch/quietwatch/envtest/internal/settle/effect"
	"github.com/quietwatch/quietwatch/envtest/internal/snapshot"
	"github.com/quietwatch/quietwatch/internal/object"
)

const fieldManager = "quietwatch-audit"

// conflictRetries is enough to get a write in beside a reconciler that never rests.
var conflictRetries = wait.Backoff{Steps: 200, Duration: time.Millisecond, Jitter: 5}

// cluster makes the audit's writes. Its snapshot has each object that has been written, as it was before the trial and
// as it is now.
type cluster struct {
	snapshot.Snapshot
	tracker   *settle.Tracker
	judge     *effect.Judge
	hasStatus map[schema.GroupVersionResource]bool // as a subresource
	writes    int                                  // the audit's own
	replaces  bool                                 // any object that cannot be changed back
	owned     []schema.GroupVersionKind            // kinds that may have owners, although the operator does not use them
}

func newCluster(tracker *settle.Tracker, judge *effect.Judge) *cluster {
	return &cluster{tracker: tracker, judge: judge, hasStatus: map[schema.GroupVersionResource]bool{}}
}

func (c *cluster) wrote(ref effect.Ref, before, after *unstructured.Unstructured) {
	w := effect.Write{Ref: ref, Before: before, After: after}
	c.writes++
	c.Note(w)
	c.tracker.NoteWrite(w)
}

// refresh reads the objects again that were written in another API version than the one that is remembered.
func (c *cluster) refresh(ctx context.Context) error {
	for _, ref := range c.TakeStale() {
		if _, err := c.get(ctx, ref); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) refOf(kind schema.GroupVersionKind, key client.ObjectKey) (effect.Ref, error) {
	mapping, err := c.judge.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return effect.Ref{}, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		key.Namespace = ""
	}
	return effect.Ref{Resource: mapping.Resource, Kind: kind, Key: key}, nil
}

func (c *cluster) resource(ref effect.Ref) dynamic.ResourceInterface {
	return c.judge.Client.Resource(ref.Resource).Namespace(ref.Key.Namespace)
}

func (c *cluster) get(ctx context.Context, ref effect.Ref) (*unstructured.Unstructured, error) {
	obj, err := c.resource(ref).Get(ctx, ref.Key.Name, metav1.GetOptions{})
	if client.IgnoreNotFound(err) == nil {
		c.Read(ref, obj)
	}
	return obj, err
}

// update writes what change makes of the object, unless that is nil or the same. It returns the stored object.
func (c *cluster) update(
	ctx context.Context, ref effect.Ref, inStatus bool, change func(*unstructured.Unstructured) *unstructured.Unstructured,
) (current *unstructured.Unstructured, err error) {
	var subresource []string
	if inStatus && c.statusIsSubresource(ctx, ref) {
		subresource = []string{"status"}
	}
	current = c.Latest(ref) // The write is locked to its version, so a stale one only costs a conflict.
	err = retry.RetryOnConflict(conflictRetries, func() (err error) {
		if current == nil {
			if current, err = c.get(ctx, ref); err != nil {
				return err
			}
		}
		changed := change(current)
		if changed == nil || reflect.DeepEqual(current, changed) {
			return nil
		}
		// The server keeps the managed fields if none are sent, and has much less to decode.
		if managed := []string{"metadata", "managedFields"}; sameField(current, changed, managed...) {
			unstructured.RemoveNestedField(changed.Object, managed...)
		}
		opts := metav1.UpdateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationIgnore}
		stored, err := c.resource(ref).Update(ctx, changed, opts, subresource...)
		if err == nil {
			c.wrote(ref, current, stored)
		}
		current = stored
		return err
	})
	return current, err
}

func sameField(a, b *unstructured.Unstructured, path ...string) bool {
	first, _, _ := unstructured.NestedFieldNoCopy(a.Object, path...)
	second, _, _ := unstructured.NestedFieldNoCopy(b.Object, path...)
	return reflect.DeepEqual(first, second)
}

func (c *cluster) statusIsSubresource(ctx context.Context, ref effect.Ref) bool {
	has, known := c.hasStatus[ref.Resource]
	if !known {
		_, err := c.resource(ref).Get(ctx, ref.Key.Name, metav1.GetOptions{}, "status")
		has = !apierrors.IsNotFound(err)
		if has || c.Latest(ref) != nil { // Otherwise it is the object that was not found.
			c.hasStatus[ref.Resource] = has
		}
	}
	return has
}

// delete deletes an object as a user does, so a finalizer may hold it.
func (c *cluster) delete(ctx context.Context, ref effect.Ref) error {
	before, err := c.get(ctx, ref)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	err = c.resource(ref).Delete(ctx, ref.Key.Name, metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0), PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
	})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	after, err := c.get(ctx, ref)
	if err = client.IgnoreNotFound(err); err == nil {
		c.wrote(ref, before, after)
	}
	return err
}

// remove deletes an object whatever its finalizers.
func (c *cluster) remove(ctx context.Context, ref effect.Ref) error {
	_, err := c.update(ctx, ref, false, func(current *unstructured.Unstructured) *unstructured.Unstructured {
		released := current.DeepCopy()
		released.SetFinalizers(nil)
		return released
	})
	err = cmp.Or(client.IgnoreNotFound(err), c.delete(ctx, ref))
	if held := c.Latest(ref); err == nil && held != nil && ref.Kind.GroupKind().String() == "Namespace" {
		held = held.DeepCopy()
		delete(held.Object, "spec") // It has a finalizer for the namespace controller.
		_, err = c.resource(ref).Update(ctx, held, metav1.UpdateOptions{}, "finalize")
	}
	if err == nil {
		c.tracker.NoteWrite(effect.Write{Ref: ref}) // It may have gone with its last finalizer.
	}
	return err
}

func (c *cluster) replace(ctx context.Context, ref effect.Ref, with *unstructured.Unstructured) error {
	return cmp.Or(c.remove(ctx, ref), c.create(ctx, ref, with))
}

// create makes an object again from a copy, unless it is there. Its dependents then get its new UID.
func (c *cluster) create(ctx context.Context, ref effect.Ref, from *unstructured.Unstructured) error {
	current, err := c.get(ctx, ref)
	if err == nil && current.GetDeletionTimestamp() != nil && from.GetDeletionTimestamp() == nil {
		err = c.remove(ctx, ref)
	} else if err == nil {
		return nil
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	created, err := c.createFrom(ctx, ref, from)
	if err != nil {
		return err
	}
	c.wrote(ref, nil, created)
	_, err = c.update(ctx, ref, true, func(current *unstructured.Unstructured) *unstructured.Unstructured {
		withStatus := current.DeepCopy()
		if status, set := from.Object["status"]; set {
			withStatus.Object["status"] = status
		}
		return withStatus
	})
	return cmp.Or(err, c.adopt(ctx, from, created))
}

// adopt looks among the kinds that the operator caches or has written.
func (c *cluster) adopt(ctx context.Context, old, replacement *unstructured.Unstructured) error {
	uids := map[types.UID]types.UID{old.GetUID(): replacement.GetUID()}
	owns := func(owner metav1.OwnerReference) bool { return owner.UID == old.GetUID() }
	for _, kind := range append(c.tracker.Kinds(c.judge.Mapper), c.owned...) {
		ref, err := c.refOf(kind, client.ObjectKey{Namespace: old.GetNamespace()})
		if err != nil || object.StoresNoState(kind.GroupKind()) {
			continue // Its CRD has gone, or it has no owners.
		}
		list, err := c.resource(ref).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			if ref.Key = client.ObjectKeyFromObject(&item); !slices.ContainsFunc(item.GetOwnerReferences(), owns) {
				continue
			}
			_, err = c.update(ctx, ref, false, func(current *unstructured.Unstructured) *unstructured.Unstructured {
				return snapshot.WithOwnerUIDs(current, uids)
			})
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
