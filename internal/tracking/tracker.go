// Package tracking records what each request of a controller read, and wakes it when that changes.
package tracking

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quietwatch/quietwatch/internal/compact"
	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/object"
)

// Option is what reads.Option holds.
type Option struct{ viaMetadata []client.Object }

// ViaMetadata names kinds to read live and to watch by their metadata.
func ViaMetadata(kinds []client.Object) Option { return Option{viaMetadata: kinds} }

// Tracker holds the dependencies of one controller's requests.
type Tracker struct {
	cluster cluster.Cluster
	scheme  *runtime.Scheme
	cache   *intercept.Cache
	live    sets.Set[schema.GroupKind]
	// primary is an empty For object, and primaryInformer its informer. Both are zero with no For.
	primary         client.Object
	primaryInformer object.InformerKey

	warned   sync.Map // schema.GroupKind to true
	bypasses bypasses

	mu       sync.Mutex // guards all dependencies, of every Kind
	requests compact.Map[reconcile.Request, dependencies]
}

// New makes a Tracker for a controller whose For watch shows objects such as primary, which may be nil.
func New(c cluster.Cluster, primary client.Object, opts []Option) (*Tracker, error) {
	t := &Tracker{
		cluster: c, scheme: c.GetScheme(), cache: intercept.Of(c), primary: primary, live: sets.New[schema.GroupKind](),
	}
	if kind, err := object.Kind(primary, t.scheme); err == nil {
		t.primaryInformer = object.InformerKey{Form: object.FormOf(primary), Kind: kind}
	}
	for _, opt := range opts {
		for _, obj := range opt.viaMetadata {
			kind, err := object.Kind(obj, c.GetScheme())
			if err != nil {
				return nil, fmt.Errorf("ViaMetadata: %w", err)
			}
			t.live.Insert(kind.GroupKind())
		}
	}
	return t, nil
}

// LiveKinds returns the names of the kinds that ViaMetadata was given, sorted.
func (t *Tracker) LiveKinds() []string {
	names := sets.New[string]()
	for kind := range t.live {
		names.Insert(kind.Kind)
	}
	return sets.List(names)
}

// Route is how a read is tracked.
type Route struct {
	// Informer is the informer that sees changes to what is read.
	Informer object.InformerKey
	// Live says that the read goes to the API server, and the informer has only metadata.
	Live bool
}

// Route returns how to track a read from the cache. It returns false if the client will reject the read.
func (t *Tracker) Route(read intercept.Read) (Route, bool) {
	kind, ok := read.Kind(t.scheme)
	route := Route{Informer: object.InformerKey{Form: object.FormOf(read.Into), Kind: kind}}
	if route.Live = t.live.Has(kind.GroupKind()); route.Live {
		route.Informer.Form = object.MetadataOnly
	}
	return route, ok
}

// isOwn reports whether the key, of this kind, is the request's For object.
func (t *Tracker) isOwn(kind schema.GroupVersionKind, key client.ObjectKey, request reconcile.Request) bool {
	return key == request.NamespacedName && kind.GroupKind() == t.primaryInformer.Kind.GroupKind()
}
