// Package tracking records what each request of a controller read, and wakes it when that changes.
package tracking

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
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
	// Watch starts a watch for a Kind, and returns a wait until that has caught up or found the kind not
	// served. It and Log are set before the first Begin.
	Watch func(*Kind) (wait func(context.Context) error)
	Log   logr.Logger

	cluster cluster.Cluster
	cache   *intercept.Cache
	primary schema.GroupKind
	live    sets.Set[schema.GroupKind]

	routes sync.Map // routeKey to *route
	kinds  sync.Map // routeKey to *Kind
	warned sync.Map // schema.GroupKind to true

	mu       sync.Mutex // guards all dependencies, of every Kind
	requests compact.Map[reconcile.Request, *dependency]
}

// New makes a Tracker for a controller of the primary kind, which may be zero.
func New(c cluster.Cluster, primary schema.GroupKind, opts []Option) (*Tracker, error) {
	t := &Tracker{cluster: c, cache: intercept.Of(c), primary: primary, live: sets.New[schema.GroupKind]()}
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

func (t *Tracker) String() string {
	text := "when AnythingChanged() in what was read"
	if len(t.live) == 0 {
		return text
	}
	names := sets.New[string]()
	for kind := range t.live {
		names.Insert(kind.Kind)
	}
	return text + ", via metadata for " + strings.Join(sets.List(names), ", ")
}

// routeKey tells informers apart. Kind is set only where the Go type does not say it.
type routeKey struct {
	typ  reflect.Type
	kind schema.GroupVersionKind
}

func keyOf(obj runtime.Object) routeKey {
	switch obj.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return routeKey{reflect.TypeOf(obj), obj.GetObjectKind().GroupVersionKind()}
	}
	return routeKey{typ: reflect.TypeOf(obj)}
}

// route is how reads into one type of object or list are tracked.
type route struct {
	kind *Kind
	live bool // by ViaMetadata
}

// route returns nil for a read that the client will refuse in its own words.
func (t *Tracker) route(read intercept.Read) *route {
	if object.IsNil(read.Into) {
		return nil
	}
	key := keyOf(read.Into)
	if known, ok := t.routes.Load(key); ok {
		return known.(*route)
	}
	gvk, err := apiutil.GVKForObject(read.Into, t.cluster.GetScheme())
	if err != nil {
		return nil
	}
	if read.IsList {
		gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	}
	live := t.live.Has(gvk.GroupKind())
	watched := t.watched(read.Into, gvk, live)
	if watched == nil {
		return nil
	}
	kind, _ := t.kinds.LoadOrStore(keyOf(watched), &Kind{Object: watched, tracker: t, gvk: gvk, blind: live})
	made, _ := t.routes.LoadOrStore(key, &route{kind: kind.(*Kind), live: live})
	return made.(*route)
}

// watched returns an object of the informer that hears what is read into this object or list.
func (t *Tracker) watched(into runtime.Object, gvk schema.GroupVersionKind, live bool) client.Object {
	_, metadataList := into.(*metav1.PartialObjectMetadataList)
	if live || metadataList || object.IsMetadata(into) {
		return object.Metadata(gvk)
	}
	if _, ok := into.(runtime.Unstructured); ok {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(gvk)
		return obj
	}
	made, _ := t.cluster.GetScheme().New(gvk)
	obj, _ := made.(client.Object)
	return obj
}
