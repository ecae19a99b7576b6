package intercept

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// ErrRefused says that a watch will not work until the operator's role or options change.
var ErrRefused = errors.New("the metadata cannot be watched")

// TryMetadataWatch makes the requests that an informer of the kind's metadata would make, without starting one.
func (c *Cache) TryMetadataWatch(ctx context.Context, in cluster.Cluster, kind schema.GroupVersionKind) error {
	mapping, err := in.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	api, err := metadata.NewForConfigAndClient(in.GetConfig(), in.GetHTTPClient())
	if err != nil {
		return err
	}
	namespaced, namespaces := mapping.Scope.Name() == meta.RESTScopeNameNamespace, []string{metav1.NamespaceAll}
	if namespaced && len(c.namespaces(kind)) > 0 {
		namespaces = slices.Collect(maps.Keys(c.namespaces(kind)))
	}
	for _, namespace := range namespaces {
		s, _ := c.selectorsIn(kind, namespace, namespaced)
		err := listAndWatch(ctx, api.Resource(mapping.Resource).Namespace(namespace), s)
		if apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err) {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func listAndWatch(ctx context.Context, resource metadata.ResourceInterface, s selectors) error {
	opts := metav1.ListOptions{LabelSelector: s.labels.String(), FieldSelector: s.fields.String(), Limit: 1}
	list, err := resource.List(ctx, opts)
	if err != nil {
		return err
	}
	opts.Limit, opts.ResourceVersion = 0, list.ResourceVersion
	watch, err := resource.Watch(ctx, opts)
	if err == nil {
		watch.Stop()
	}
	return err
}
