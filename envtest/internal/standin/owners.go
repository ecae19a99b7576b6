package standin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
)

// hashOf is the same in every run, so names are too.
func hashOf[T any](value T) string {
	hash := fnv.New32a()
	_ = json.NewEncoder(hash).Encode(value) // API types always encode.
	return rand.SafeEncodeString(fmt.Sprint(hash.Sum32()))
}

// generatedName looks like the nth name that the API server would generate for this prefix.
func generatedName[N int | string](prefix string, n N) string {
	const longestPrefix = 58
	// These are the characters that it uses.
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	sum := sha256.Sum256(fmt.Append(nil, prefix, "/", n))
	suffix := sum[:5]
	for i := range suffix {
		suffix[i] = alphabet[int(suffix[i])%len(alphabet)]
	}
	return fmt.Sprintf("%.*s%s", longestPrefix, prefix, suffix)
}

func (c *cluster) controlledBy(owner client.Object) []metav1.OwnerReference {
	kind, _ := object.Kind(owner, c.Scheme()) // It has been read with that scheme.
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}
}

// dependents returns the objects of a kind that the owner controls, sorted by name. As the real controllers do, it
// first adopts the orphans that match its selector, and lets go of those that no longer match.
func dependents[T client.Object](
	ctx context.Context, c *cluster, owner client.Object, selector *metav1.LabelSelector, list client.ObjectList,
) (owned []T, _ error) {
	selects, err := metav1.LabelSelectorAsSelector(selector)
	if err == nil {
		err = c.List(ctx, list, client.InNamespace(owner.GetNamespace()))
	}
	if err != nil {
		return nil, err
	}
	ours := c.controlledBy(owner)[0]
	err = meta.EachListItem(list, func(item runtime.Object) error {
		obj := item.(T)
		ref, matches := metav1.GetControllerOf(obj), selects.Matches(labels.Set(obj.GetLabels()))
		others := slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(o metav1.OwnerReference) bool {
			return o.UID == ours.UID
		})
		switch {
		case ref != nil && ref.UID == ours.UID && matches:
			owned = append(owned, obj)
		case ref != nil && ref.UID == ours.UID:
			obj.SetOwnerReferences(others)
			return c.Update(ctx, obj)
		case ref != nil && ref.Kind == ours.Kind && ref.Name == ours.Name:
			// It is left from an earlier owner of that name. Without a garbage collector, it would hold its name for ever.
			return c.remove(ctx, obj)
		case ref == nil && matches && !object.Terminating(obj):
			obj.SetOwnerReferences(append(others, ours))
			owned = append(owned, obj)
			return c.Update(ctx, obj)
		}
		return nil
	})
	slices.SortFunc(owned, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return owned, err
}

func (c *cluster) podsOf(ctx context.Context, owner client.Object, s *metav1.LabelSelector) ([]*corev1.Pod, error) {
	return dependents[*corev1.Pod](ctx, c, owner, s, &corev1.PodList{})
}

// remove deletes an object without a grace period.
func (c *cluster) remove(ctx context.Context, obj client.Object) error {
	uid := obj.GetUID()
	return client.IgnoreNotFound(c.Delete(ctx, obj, client.GracePeriodSeconds(0), client.Preconditions{UID: &uid}))
}

func (c *cluster) newPod(owner client.Object, template *corev1.PodTemplateSpec, name string) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name, GenerateName: owner.GetName() + "-",
		Labels: merged(template.Labels), Annotations: template.Annotations, Finalizers: template.Finalizers,
		OwnerReferences: c.controlledBy(owner),
	}}
}

// merged returns a new map, in which a later entry wins.
func merged(all ...map[string]string) map[string]string {
	result := map[string]string{}
	for _, entries := range all {
		maps.Copy(result, entries)
	}
	return result
}

// lastStatus is the status that a stand-in has last found or left on an object.
type lastStatus struct {
	generation int64
	hash       string
}

// report writes a status, unless someone else has set another since the object's spec last changed. Stored points at
// the object's status, and observed is the generation that this names.
func report[S any](ctx context.Context, c *cluster, obj client.Object, stored *S, observed int64, status S) error {
	if !equality.Semantic.DeepEqual(*stored, status) {
		known, seen := c.statuses.Get(obj.GetUID())
		last, _ := known.(lastStatus)
		if seen && last.generation == obj.GetGeneration() && last.hash != hashOf(*stored) ||
			!seen && observed == obj.GetGeneration() && SetByOthers(obj) {
			return nil
		}
		*stored = status
		if err := c.Status().Update(ctx, obj); err != nil {
			return err
		}
	}
	c.statuses.Add(obj.GetUID(), lastStatus{obj.GetGeneration(), hashOf(*stored)})
	return nil
}

// SetByOthers reports whether anyone but a stand-in has written the status.
func SetByOthers(obj client.Object) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "status" && e.Manager != fieldManager
	})
}
