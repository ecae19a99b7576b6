package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quietwatch/quietwatch/internal/object"
)

// The collector has two requests, each for the whole cluster.
var (
	collect  = reconcile.Request{NamespacedName: types.NamespacedName{Name: "collect"}}
	discover = reconcile.Request{NamespacedName: types.NamespacedName{Name: "discover"}}
)

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// collector watches the metadata of every kind. Its one worker is all that uses it once it runs.
type collector struct {
	mgr        manager.Manager
	controller controller.Controller
	kinds      map[schema.GroupResource]schema.GroupVersionKind
}

// GarbageCollector is envtest.GarbageCollector.
func GarbageCollector(mgr manager.Manager) (err error) {
	c := &collector{mgr: mgr, kinds: map[schema.GroupResource]schema.GroupVersionKind{}}
	c.controller, err = controller.New("stand-in-garbage-collector", mgr, controller.Options{
		Reconciler: c, MaxConcurrentReconciles: 1, SkipNameValidation: ptr.To(true),
	})
	if err != nil {
		return err
	}
	return c.watchNewKinds()
}

// Deletable returns the kinds that can be listed, watched and deleted, other than Events.
func Deletable(d discovery.DiscoveryInterface) (map[schema.GroupResource]schema.GroupVersionKind, error) {
	lists, err := discovery.ServerPreferredResources(d)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // An aggregated API may have no server in a test.
		return nil, fmt.Errorf("discovering the kinds: %w", err)
	}
	kinds := map[schema.GroupResource]schema.GroupVersionKind{}
	wanted := discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "delete"}}
	for _, list := range discovery.FilteredBy(wanted, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // The API server has written it.
		for _, resource := range list.APIResources {
			if kind := version.WithKind(resource.Kind); !object.StoresNoState(kind.GroupKind()) {
				kinds[version.WithResource(resource.Name).GroupResource()] = kind
			}
		}
	}
	return kinds, nil
}

func (c *collector) watchNewKinds() error {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(c.mgr.GetConfig(), c.mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	kinds, err := Deletable(d)
	for resource, kind := range kinds {
		if _, watched := c.kinds[resource]; watched || err != nil {
			continue
		}
		c.kinds[resource] = kind
		err = c.controller.Watch(source.Kind(c.mgr.GetCache(), object.Metadata(kind),
			handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
				if kind == crdKind {
					return []reconcile.Request{collect, discover}
				}
				return []reconcile.Request{collect}
			})))
	}
	return err
}

func (c *collector) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if request == discover {
		return reconcile.Result{}, c.followCRDs(ctx)
	}
	g := &graph{
		Client: client.WithFieldOwner(c.mgr.GetClient(), fieldManager), live: c.mgr.GetAPIReader(),
		byUID: map[types.UID]node{}, dependents: map[types.UID][]node{},
	}
	for _, kind := range c.kinds {
		items, err := c.list(ctx, kind)
		if err != nil {
			return reconcile.Result{}, err
		}
		for i := range items {
			items[i].SetGroupVersionKind(kind)
			g.add(&items[i])
		}
	}
	slices.SortFunc(g.nodes, func(a, b node) int { return strings.Compare(a.Kind+"/"+a.Name, b.Kind+"/"+b.Name) })
	return reconcile.Result{}, g.collect(ctx)
}

// list returns copies that share their maps and lists with the cache.
func (c *collector) list(ctx context.Context, kind schema.GroupVersionKind) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := c.mgr.GetCache().List(ctx, list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// followCRDs watches the kinds of CRDs that have been installed since the start.
func (c *collector) followCRDs(ctx context.Context) error {
	crds, err := c.list(ctx, crdKind)
	unwatched := func(crd metav1.PartialObjectMetadata) bool {
		_, watched := c.kinds[schema.ParseGroupResource(crd.Name)]
		return !watched && !object.Terminating(&crd)
	}
	if err == nil && slices.ContainsFunc(crds, unwatched) {
		if err = c.watchNewKinds(); err == nil && slices.ContainsFunc(crds, unwatched) {
			err = errors.New("a CRD is not served yet")
		}
	}
	return err
}
