package tracking

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

const bypassed = "a read bypassed the manager's cache, and a change to its object will not wake this controller, " +
	"because "

// bypasses are the reads that the manager's client sends to the API server: those of unstructured objects, of kinds in
// DisableFor, and of subresources. Only a read shows which they are, since a user's NewClient may decide that.
type bypasses struct {
	any     atomic.Bool
	watched sync.Map // bypass to true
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
	return route.toMetadata(), ok && (route.Live || bypasses && !listsByFields(read))
}

func (r Route) toMetadata() Route {
	return Route{Informer: object.InformerKey{Form: object.MetadataOnly, Kind: r.Informer.Kind}, Live: true}
}

// listsByFields is true of a list whose selector a watch of the metadata cannot evaluate. Every object of the kind
// would wake the request, even the Event that it records in each reconcile.
func listsByFields(read intercept.Read) bool {
	selector := (&client.ListOptions{}).ApplyOptions(read.List).FieldSelector
	return selector != nil && slices.ContainsFunc(selector.Requirements(), func(r fields.Requirement) bool {
		return !strings.HasPrefix(r.Field, "metadata.")
	})
}

// Bypassed takes a read that went to the API server. It returns true if such reads are tracked from now on, through a
// watch of the metadata. If they cannot be, it returns a warning the first time.
func (r *Run) Bypassed(ctx context.Context, read intercept.Read) (tracked bool, warning string) {
	t := r.tracker
	route, ok := t.Route(read)
	switch kind := route.Informer.Kind; {
	case !ok || r.Exempt(ctx, route.toMetadata(), read):
		return false, ""
	case listsByFields(read):
		return false, t.warnOnce(kind.GroupKind(), bypassed+"it lists by a field outside the metadata. Add a watch")
	case t.cache.TransformOf(kind) == intercept.OwnTransform:
		return false, t.warnOnce(kind.GroupKind(), bypassed+"its kind has a transform that may fail on a watch of the "+
			"metadata. If it does not, pass the kind to reads.ViaMetadata")
	}
	t.bypasses.any.Store(true)
	t.bypasses.watched.Store(bypass{route.Informer, read.Subresource}, true)
	return true, ""
}

// RefusalWarning returns, the first time, the message to log if the API server refuses the kind's watch.
func (k *Kind) RefusalWarning() string {
	return k.tracker.warnOnce(k.gvk.GroupKind(), bypassed+"its kind cannot be watched. Grant list and watch on the kind")
}
