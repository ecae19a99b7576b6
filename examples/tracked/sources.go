package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/quietwatch/quietwatch/examples/tracked/api/v1"
	"github.com/quietwatch/quietwatch/reads"
)

var errBadSelector = errors.New("correct the selector")

// kind is a kind that an Inventory can describe.
type kind[T client.Object] struct {
	object   T
	list     client.ObjectList
	describe func(T) string
}

var (
	secrets    = kind[*corev1.Secret]{&corev1.Secret{}, &corev1.SecretList{}, describeSecret}
	configMaps = kind[*corev1.ConfigMap]{&corev1.ConfigMap{}, &corev1.ConfigMapList{}, describeConfigMap}
)

// find describes each source, by name. Its reads alone decide which changes wake the controller.
func (k kind[T]) find(
	ctx context.Context, c client.Reader, namespace string, sources v1.Sources,
) (map[string]string, error) {
	entries := map[string]string{}
	for _, name := range sources.Names {
		// A Get would wake for a new label too. Select wakes only if the description differs.
		entry, err := reads.Select(ctx, c, client.ObjectKey{Namespace: namespace, Name: name}, k.object, k.describe)
		if apierrors.IsNotFound(err) {
			entry = "missing" // creating it wakes the controller
		} else if err != nil {
			return nil, fmt.Errorf("reading %q: %w", name, err)
		}
		entries[name] = entry
	}
	if sources.Selector == nil {
		return entries, nil
	}

	selector, err := metav1.LabelSelectorAsSelector(sources.Selector)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBadSelector, err)
	}
	list := k.list.DeepCopyObject().(client.ObjectList)
	err = c.List(ctx, list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing by selector: %w", err)
	}
	return entries, meta.EachListItem(list, func(item runtime.Object) error {
		source := item.(T)
		entries[source.GetName()] = k.describe(source)
		return nil
	})
}
