package tracking

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// askAgainAfter is how long a refusal to watch a kind is believed. Someone may grant the permission meanwhile.
const askAgainAfter = time.Minute

// bypasses are the reads that the manager's client sends to the API server: those of unstructured objects, of kinds in
// DisableFor, and of subresources. Only a read shows which they are, since a user's NewClient may decide that.
type bypasses struct {
	any     atomic.Bool
	watched sync.Map // bypass to true
	refused sync.Map // schema.GroupVersionKind to time.Time
}

type bypass struct {
	object.InformerKey
	subresource bool
}

// LiveRoute returns how to track a read through the client, if that is known to go to the API server.
func (t *Tracker) LiveRoute(read intercept.Read) (route Route, live bool) {
	if len(t.live) == 0 && !t.bypasses.any.Load() {
		return Route{}, false
	}
	route, ok := t.Route(read)
	_, bypasses := t.bypasses.watched.Load(bypass{route.Informer, read.Subresource})
	return route.toMetadata(), ok && (route.Live || bypasses)
}

func (r Route) toMetadata() Route {
	return Route{Informer: object.InformerKey{Form: object.MetadataOnly, Kind: r.Informer.Kind}, Live: true}
}

// Bypassed takes a read that went to the API server. It returns true if such reads are tracked from now on, through a
// watch of the metadata. If that watch is not possible, it returns a warning the first time.
func (r *Run) Bypassed(ctx context.Context, read intercept.Read) (tracked bool, warning string, err error) {
	t := r.tracker
	route, ok := t.Route(read)
	kind := route.Informer.Kind
	if at, refused := t.bypasses.refused.Load(kind); !ok || r.Exempt(ctx, route.toMetadata(), read) ||
		refused && time.Since(at.(time.Time)) < askAgainAfter {
		return false, "", nil
	}
	// An informer that cannot sync would block this reconcile, and every controller that starts later.
	switch allowed, err := t.mayWatch(ctx, kind); {
	case err != nil:
		return false, "", fmt.Errorf("WatchesReads: asking whether the operator may watch %s: %w", kind.Kind, err)
	case !allowed:
		t.bypasses.refused.Store(kind, time.Now())
		return false, t.warnOnce(kind.GroupKind(), "a read bypassed the manager's cache, and the operator cannot watch "+
			"its kind, so a change to its object will not wake this controller. Grant list and watch on the kind"), nil
	}
	t.bypasses.any.Store(true)
	t.bypasses.watched.Store(bypass{route.Informer, read.Subresource}, true)
	return true, "", nil
}

// mayWatch reports whether the kind can be watched, and the operator may do so wherever its cache would.
func (t *Tracker) mayWatch(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	mapping, err := t.cluster.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return false, err
	}
	api, err := authorization.NewForConfigAndClient(t.cluster.GetConfig(), t.cluster.GetHTTPClient())
	if err != nil {
		return false, err
	}
	resources, err := intercept.Resources(ctx, t.cluster, kind.GroupVersion())
	if err != nil || !slices.ContainsFunc(resources, func(r metav1.APIResource) bool {
		return r.Name == mapping.Resource.Resource && slices.Contains(r.Verbs, "watch")
	}) {
		return false, err
	}
	namespaces := []string{metav1.NamespaceAll}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespaces = t.cache.Namespaces(kind)
	}
	for _, namespace := range namespaces {
		for _, verb := range []string{"list", "watch"} {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Verb: verb, Namespace: namespace, Group: kind.Group, Resource: mapping.Resource.Resource,
			}
			review, err := api.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			if err != nil || !review.Status.Allowed {
				return false, err
			}
		}
	}
	return true, nil
}
